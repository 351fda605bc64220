// Marks the symbols that a shared build of Linnet exports.
#pragma once

#define LINNET_API __attribute__((visibility("default")))
