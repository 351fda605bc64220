// Linnet's C++ interface: load a model, create a session, run it.
//
//   auto model = linnet::Model::load("mobilenet.lnn");
//   if (!model) return report(model.error().message());
//   auto session = linnet::Session::create(*model, {.threads = 2});
//   if (!session) return report(session.error().message());
//   auto outputs = session->run({{"image", linnet::TensorView{std::span(pixels), {1, 224, 224, 3}}}});
//
// The library never prints or exits, and whatever can fail returns a Result; docs/limits.md says how far that
// holds when memory runs out. Each header below opens with its rules of ownership, lifetime and thread
// safety.
#pragma once

#include <linnet/backend.h>
#include <linnet/convert.h>
#include <linnet/custom_operator.h>
#include <linnet/model.h>
#include <linnet/result.h>
#include <linnet/session.h>
#include <linnet/tensor.h>
#include <linnet/version.h>
