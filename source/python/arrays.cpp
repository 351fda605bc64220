#include "python/arrays.h"

#include <algorithm>
#include <array>
#include <memory>
#include <tuple>
#include <vector>

#include "base/message.h"
#include "python/checked.h"

namespace linnet::python {
namespace {

namespace nb = nanobind;
using Kind = nb::dlpack::dtype_code;

struct TypeMatch {
  DataType ours;
  nb::dlpack::dtype theirs;
};

constexpr TypeMatch match(DataType type, Kind kind, uint8_t bits) {
  return {type, {static_cast<uint8_t>(kind), bits, 1}};
}

// All but the 4-bit types.
constexpr std::array kTypes = {
    match(DataType::kFloat32, Kind::Float, 32),     match(DataType::kFloat16, Kind::Float, 16),
    match(DataType::kFloat64, Kind::Float, 64),     match(DataType::kInt8, Kind::Int, 8),
    match(DataType::kInt16, Kind::Int, 16),         match(DataType::kInt32, Kind::Int, 32),
    match(DataType::kInt64, Kind::Int, 64),         match(DataType::kUInt8, Kind::UInt, 8),
    match(DataType::kUInt16, Kind::UInt, 16),       match(DataType::kUInt32, Kind::UInt, 32),
    match(DataType::kUInt64, Kind::UInt, 64),       match(DataType::kBool, Kind::Bool, 8),
    match(DataType::kComplex64, Kind::Complex, 64), match(DataType::kBFloat16, Kind::Bfloat, 16),
};

std::string input_called(std::string_view name) {
  return name.empty() ? "an input" : message("input {}", Quoted{name});
}

template <typename Owner>
nb::capsule capsule_of(std::unique_ptr<Owner> owner) {
  nb::capsule capsule(owner.get(), [](void* pointer) noexcept { delete static_cast<Owner*>(pointer); });
  std::ignore = owner.release();
  return capsule;
}

nb::object helper(const char* name) { return nb::module_::import_("linnet._arrays").attr(name); }

// Unsigned integers of that size. NumPy can hold and copy any type as those.
nb::dlpack::dtype bits_of(nb::dlpack::dtype type) { return {static_cast<uint8_t>(Kind::UInt), type.bits, 1}; }

// The same elements, as another type of that size.
template <typename To, typename From>
To viewed_as(nb::dlpack::dtype type, const From& array) {
  const std::vector<size_t> sizes(array.shape_ptr(), array.shape_ptr() + array.ndim());
  return To(array.data(), sizes.size(), sizes.data(), capsule_of(std::make_unique<From>(array)),
            array.stride_ptr(), type);
}

bool has_our_type(nb::dlpack::dtype type) {
  return std::ranges::count(kTypes, type, &TypeMatch::theirs) != 0;
}

bool is_aligned(const HeldArray& array) {
  return reinterpret_cast<uintptr_t>(array.data()) % std::max<size_t>(array.itemsize(), 1) == 0;
}

HeldArray dense_copy(nb::handle object, std::string_view name) {
  using Strided = nb::ndarray<nb::ro, nb::device::cpu>;
  const std::string what = input_called(name);
  if (Strided strided; borrow_array(object, strided) && has_our_type(strided.dtype())) {
    const nb::object bits =
        viewed_as<nb::ndarray<nb::numpy, nb::ro>>(bits_of(strided.dtype()), strided).cast();
    return viewed_as<HeldArray>(strided.dtype(),
                                nb::cast<HeldArray>(helper("dense")(bits, what.c_str()), false));
  }
  const nb::object dense = helper("dense")(object, what.c_str());
  if (HeldArray array; nb::try_cast(dense, array, false) && has_our_type(array.dtype())) return array;
  const nb::str type = nb::str("{}").format(dense.attr("dtype"));
  if (type.c_str() != to_string(DataType::kBFloat16))
    throw Failure(ErrorCode::kType, message("{} is {}, which no model takes", what, type.c_str()));
  return viewed_as<HeldArray>(kTypes.back().theirs, nb::cast<HeldArray>(dense.attr("view")("uint16"), false));
}

// An array of the elements of `tensor`, which belong to `owner`.
template <typename Owner>
nb::object array_in(std::unique_ptr<Owner> owner, const TensorView& tensor) {
  const auto* type = std::ranges::find(kTypes, tensor.type(), &TypeMatch::ours);
  if (type == kTypes.end())
    throw Failure(ErrorCode::kType, message("an output is {}, which NumPy lacks", to_string(tensor.type())));
  std::array<size_t, kMaxRank> sizes{};
  std::ranges::copy(tensor.shape(), sizes.begin());

  const bool is_bfloat = tensor.type() == DataType::kBFloat16;
  const nb::object array = nb::ndarray<nb::numpy>(const_cast<std::byte*>(tensor.bytes().data()),
                                                  static_cast<size_t>(tensor.shape().rank()), sizes.data(),
                                                  capsule_of(std::move(owner)), nullptr,
                                                  is_bfloat ? bits_of(type->theirs) : type->theirs)
                               .cast();
  return is_bfloat ? helper("as_bfloat16")(array) : array;
}

}  // namespace

HeldArray hold_array(nb::handle object, std::string_view name) {
  HeldArray array;
  const bool fits = borrow_array(object, array) && has_our_type(array.dtype()) && is_aligned(array);
  return fits ? array : dense_copy(object, name);
}

TensorView view_of(const HeldArray& array, std::string_view name) {
  const auto* type = std::ranges::find(kTypes, array.dtype(), &TypeMatch::theirs);
  if (type == kTypes.end())
    throw Failure(ErrorCode::kType, message("{} has a type that no model takes", input_called(name)));
  const std::span bytes(static_cast<const std::byte*>(array.data()), array.nbytes());
  return {type->ours, bytes, Shape(std::span(array.shape_ptr(), array.ndim()))};
}

nb::object to_numpy(Tensor tensor) {
  const TensorView elements = std::as_const(tensor);
  return array_in(std::make_unique<Tensor>(std::move(tensor)), elements);
}

nb::list OutputArrays::make(const Outputs& outputs, std::span<const Input> inputs,
                            std::span<const WritableArray> bound) {
  constexpr size_t kLargeBytes = size_t{64} << 10;
  // Making an array may let another thread in.
  std::vector<const std::byte*> addresses = std::move(addresses_);
  addresses.resize(outputs.size());
  const auto is_state = [&](size_t index) {
    return addresses[index] != nullptr && std::ranges::any_of(inputs, [&](const Input& input) {
             return input.tensor.bytes().data() == addresses[index];
           });
  };
  size_t total = 0;
  size_t state = 0;
  for (size_t index = 0; index < outputs.size(); ++index) {
    total += outputs[index].bytes().size();
    state += is_state(index) ? outputs[index].bytes().size() : 0;
  }
  nb::list arrays;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const TensorView& output = outputs[index];
    const size_t bytes = is_state(index) ? state : output.bytes().size();
    addresses[index] = output.bytes().data();
    const auto holds_it = [&](const WritableArray& array) { return array.data() == output.bytes().data(); };
    if (const auto holder = std::ranges::find_if(bound, holds_it); holder != bound.end()) {
      arrays.append(array_in(std::make_unique<WritableArray>(*holder), output));
    } else if (bytes >= std::max(kLargeBytes, total / 2)) {
      arrays.append(array_in(std::make_unique<Outputs>(outputs), output));
    } else {
      Tensor copy = checked(Tensor::copy_of(output));
      addresses[index] = copy.bytes().data();
      arrays.append(to_numpy(std::move(copy)));
    }
  }
  addresses_ = std::move(addresses);
  return arrays;
}

}  // namespace linnet::python
