// The Python module. linnet/_core.pyi documents it.

#include <linnet/linnet.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <iterator>

#include "base/status.h"
#include "python/arrays.h"
#include "python/checked.h"
#include "python/conversions.h"
#include "python/quantize.h"
#include "python/shared_session.h"
#include "python/text.h"

namespace linnet::python {
namespace {

namespace nb = nanobind;
using namespace nb::literals;

struct Arguments {
  std::vector<HeldArray> arrays;
  std::vector<Input> inputs;

  void add(std::string_view name, nb::handle array) {
    inputs.push_back({name, view_of(arrays.emplace_back(hold_array(array, name)), name)});
  }
};

nb::list run(SharedSession& session, const Arguments& arguments, std::string_view signature) {
  return to_numpy(session.run(arguments.inputs, signature));
}

nb::list run_by_name(SharedSession& session, const nb::dict& arrays, std::string_view signature) {
  Arguments arguments;
  const nb::list items = arrays.items();  // Keeps the names alive, whatever other threads do to the dict.
  for (const nb::handle item : items) {
    std::string_view name;
    if (!nb::try_cast(item[0], name)) throw nb::type_error("the names of inputs must be strings");
    arguments.add(name, item[1]);
  }
  return run(session, arguments, signature);
}

template <typename Sequence>
nb::list run_in_order(SharedSession& session, const Sequence& arrays, std::string_view signature) {
  Arguments arguments;
  for (const nb::handle array : arrays) arguments.add({}, array);
  return run(session, arguments, signature);
}

Signature signature_named(const Model& model, std::string_view name) {
  const auto found = std::ranges::find(model.signatures(), name, &Signature::name);
  if (found != model.signatures().end()) return *found;
  throw Failure(ErrorCode::kInvalidArgument, message("the model has no signature {}", Quoted{name}));
}

void create_session(SharedSession* session, const std::variant<Model, Path>& source, int threads,
                    const Names& backends, bool fallback, std::string signature, std::string max_isa,
                    size_t memory_limit, Names extra_outputs, const std::optional<Path>& cache_dir,
                    const std::string& precision) {
  const Model* loaded = std::get_if<Model>(&source);
  const nb::gil_scoped_release release;
  new (session) SharedSession(loaded != nullptr ? *loaded : checked(import_model(std::get<Path>(source))),
                              {.threads = threads,
                               .backends = required_backends(backends),
                               .fallback = fallback,
                               .signature = std::move(signature),
                               .max_isa = std::move(max_isa),
                               .precision = checked(precision_named(precision)),
                               .memory_limit = memory_limit,
                               .extra_outputs = std::move(extra_outputs),
                               .cache_dir = cache_dir.value_or("")});
}

nb::object shape_of(const TensorInfo& info) {
  if (!info.shape) return nb::none();
  nb::list sizes;
  for (const int64_t size : *info.shape) sizes.append(size == kAnySize ? nb::none() : nb::cast(size));
  return nb::tuple(sizes);
}

nb::object size_names_of(const TensorInfo& info) {
  if (!info.shape) return nb::none();
  std::vector<std::string> given = info.size_names;
  given.resize(info.shape->rank());
  nb::list names;
  for (const std::string& name : given) names.append(name.empty() ? nb::none() : nb::object(text(name)));
  return nb::tuple(names);
}

const char* name_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalidArgument: return "invalid_argument";
    case ErrorCode::kInvalidModel: return "invalid_model";
    case ErrorCode::kOperandCount: return "operand_count";
    case ErrorCode::kType: return "type";
    case ErrorCode::kShape: return "shape";
    case ErrorCode::kAttribute: return "attribute";
    case ErrorCode::kIndex: return "index";
    case ErrorCode::kUnsupported: return "unsupported";
    case ErrorCode::kOutOfMemory: return "out_of_memory";
    case ErrorCode::kIo: return "io";
    case ErrorCode::kDevice: return "device";
    case ErrorCode::kCancelled: return "cancelled";
    case ErrorCode::kContextFull: return "context_full";
  }
  return "";
}

void bind_error(nb::module_& module) {
  const nb::exception<Failure> type(module, "Error", PyExc_RuntimeError);
  // The last translator to be registered is tried first.
  const auto raise_with_code = [](const std::exception_ptr& thrown, void* payload) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Failure& failure) {
      const nb::handle error_type(static_cast<PyObject*>(payload));
      const nb::object error = error_type(text(failure.what()));
      error.attr("code") = name_of(failure.code);
      PyErr_SetObject(error_type.ptr(), error.ptr());
    }
  };
  nb::register_exception_translator(raise_with_code, type.ptr());
}

void bind_tensor_info(nb::module_& module) {
  nb::class_<Quantization>(module, "Quantization")
      .def_ro("scales", &Quantization::scales)
      .def_ro("zero_points", &Quantization::zero_points)
      .def_ro("axis", &Quantization::axis)
      .def_ro("block_size", &Quantization::block_size);

  nb::class_<Normalization>(module, "Normalization")
      .def_ro("mean", &Normalization::mean)
      .def_ro("deviation", &Normalization::deviation);

  nb::class_<TensorInfo>(module, "TensorInfo")
      .def_prop_ro("name", [](const TensorInfo& info) { return text(info.name); })
      .def_prop_ro("dtype", [](const TensorInfo& info) { return to_string(info.type); })
      .def_prop_ro("shape", &shape_of)
      .def_prop_ro("size_names", &size_names_of)
      .def_prop_ro("quantization",
                   [](const TensorInfo& info) {
                     return info.quantization.scales.empty() ? nullptr : &info.quantization;
                   })
      .def_prop_ro("normalization",
                   [](const TensorInfo& info) { return info.normalization ? &*info.normalization : nullptr; })
      .def("__repr__", [](const TensorInfo& info) {
        return nb::str("TensorInfo({!r}, {}, {})")
            .format(text(info.name), to_string(info.type), shape_of(info));
      });
}

void bind_model(nb::module_& module) {
  nb::class_<Signature>(module, "Signature")
      .def_prop_ro("name", [](const Signature& signature) { return text(signature.name); })
      .def_prop_ro("inputs", [](const Signature& signature) { return signature.inputs; })
      .def_prop_ro("outputs", [](const Signature& signature) { return signature.outputs; });

  nb::class_<Model>(module, "Model")
      .def(
          "__init__",
          [](Model* model, const Path& path) {
            const nb::gil_scoped_release release;
            new (model) Model(checked(import_model(path)));
          },
          "path"_a)
      .def(
          "save", [](const Model& model, const Path& path) { checked(save_model(model, path)); }, "path"_a,
          WithoutInterpreter())
      .def_prop_ro("inputs", [](const Model& model) { return list_of(model.inputs()); })
      .def_prop_ro("outputs", [](const Model& model) { return list_of(model.outputs()); })
      .def_prop_ro("signatures",
                   [](const Model& model) {
                     nb::list names;
                     for (const Signature& signature : model.signatures()) names.append(text(signature.name));
                     return names;
                   })
      .def("signature", &signature_named, "name"_a)
      .def_prop_ro("metadata", [](const Model& model) {
        nb::dict entries;
        for (const auto& [key, value] : model.metadata())
          entries[text(key)] = nb::bytes(value.data(), value.size());
        return entries;
      });
}

void bind_session(nb::module_& module) {
  nb::class_<SharedSession>(module, "Session")
      .def("__init__", &create_session, "model"_a, nb::kw_only(), "threads"_a = 0, "backends"_a = nb::tuple(),
           "fallback"_a = true, "signature"_a = "", "max_isa"_a = "", "memory_limit"_a = 0,
           "extra_outputs"_a = nb::tuple(), "cache_dir"_a = nb::none(), "precision"_a = "fp32")
      .def("run", &run_by_name, nb::arg(), nb::kw_only(), "signature"_a = "")
      .def("run", &run_in_order<nb::list>, nb::arg(), nb::kw_only(), "signature"_a = "")
      .def("run", &run_in_order<nb::tuple>, nb::arg(), nb::kw_only(), "signature"_a = "")
      .def("reset_state", &SharedSession::reset_state)
      .def("cancel", &SharedSession::cancel)
      .def_prop_ro("inputs",
                   [](const SharedSession& session) { return list_of(session.description().inputs()); })
      .def_prop_ro("outputs",
                   [](const SharedSession& session) { return list_of(session.description().outputs()); });
}

}  // namespace
}  // namespace linnet::python

NB_MODULE(_core, module) {
  using namespace linnet::python;
  module.attr("__version__") = linnet_version();
  Interrupts::set_up();
  bind_error(module);
  bind_tensor_info(module);
  bind_model(module);
  bind_session(module);
  bind_quantizer(module);
  bind_text(module);
}
