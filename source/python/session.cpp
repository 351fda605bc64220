// Sessions, which Python's threads may share: they take turns.
#include <linnet/convert.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <map>

#include "python/arrays.h"
#include "python/bindings.h"
#include "python/conversions.h"
#include "python/turns.h"

namespace linnet::python {
namespace {

namespace nb = nanobind;
using namespace nb::literals;

// The values of a mapping with their names, or those of a list or tuple without.
class ByInput {
 public:
  explicit ByInput(nb::handle given) {
    if (nb::isinstance<nb::list>(given) || nb::isinstance<nb::tuple>(given)) {
      items_ = nb::list(given);
      for (const nb::handle value : items_) entries_.emplace_back("", value);
      return;
    }
    if (!nb::isinstance<nb::dict>(given) && !nb::hasattr(given, "items"))
      throw nb::type_error("inputs must come in a dict by name, or in a list in the model's order");
    items_ = nb::isinstance<nb::dict>(given) ? nb::borrow<nb::dict>(given).items()
                                             : nb::list(given.attr("items")());
    for (const nb::handle item : items_) {
      std::string_view name;
      if (!nb::isinstance<nb::tuple>(item) || !nb::try_cast(item[0], name))
        throw nb::type_error("the names of inputs must be strings");
      entries_.emplace_back(name, item[1]);
    }
  }

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  // Keeps the names and values alive, whatever other threads do to what was given.
  nb::list items_;
  std::vector<std::pair<std::string_view, nb::handle>> entries_;
};

struct SharedSession {
  SharedSession(Model loaded, const nb::kwargs& keywords)
      : model(std::move(loaded)),
        turns("session", keywords),
        session(checked(turns.make<Session>([&] { return Session::create(model, turns.options()); }))) {}

  // Calls one of the session's functions that cannot fail, in a turn.
  template <typename T>
  std::decay_t<T> ask(T (Session::*function)() const) {
    return checked(turns.make<std::decay_t<T>>([&] { return (session.*function)(); }));
  }

  Model model;
  Turns turns;
  // By signature and name. Only a thread whose turn it is may use them.
  std::map<std::pair<std::string, std::string>, WritableArray> bound_outputs;
  OutputArrays output_arrays;
  Session session;
};

void create(SharedSession* shared, const std::variant<Model, Path>& source, const nb::kwargs& keywords) {
  const auto load = [&] {
    const nb::gil_scoped_release release;
    return source.index() == 0 ? std::get<Model>(source)
                               : checked(import_model(std::get<Path>(source).string()));
  };
  new (shared) SharedSession(load(), keywords);
}

nb::list run(SharedSession& shared, nb::handle given, std::string_view signature) {
  const ByInput arrays(given);
  std::vector<HeldArray> held;
  std::vector<Input> inputs;
  for (const auto& [name, array] : arrays)
    inputs.push_back({name, view_of(held.emplace_back(hold_array(array, name)), name)});
  std::vector<WritableArray> bound;
  const Outputs outputs = checked(shared.turns.make<Outputs>([&] {
    for (const auto& [key, array] : shared.bound_outputs) bound.push_back(array);
    return shared.session.run(inputs, signature);
  }));
  return shared.output_arrays.make(outputs, inputs, bound);
}

void prepare(SharedSession& shared, nb::handle given, std::string_view signature) {
  const ByInput sizes(given);
  std::vector<InputShape> shapes;
  for (const auto& [name, shape] : sizes) shapes.push_back({name, shape_from(shape)});
  checked(shared.turns.take([&] { return shared.session.prepare(shapes, signature); }));
}

// The session sees only bytes, and would fill an array of another type with what looks like noise.
void check_bound_type(const SharedSession& shared, std::string_view name, DataType type,
                      std::string_view signature) {
  const auto named = std::ranges::find(shared.model.signatures(), signature, &Signature::name);
  const std::span<const TensorInfo> outputs =
      named != shared.model.signatures().end() ? named->outputs : shared.session.outputs();
  const auto output = std::ranges::find(outputs, name, &TensorInfo::name);
  if (output == outputs.end() || output->type == type) return;
  throw Failure(ErrorCode::kType,
                message("output {} is {}, not {}", Quoted{name}, to_string(output->type), to_string(type)));
}

void bind_output(SharedSession& shared, const std::string& name, nb::handle given,
                 const std::string& signature) {
  WritableArray array;
  std::span<std::byte> buffer;
  if (!given.is_none()) {
    if (!borrow_array(given, array)) throw nb::type_error("an output needs a writable, C-contiguous array");
    check_bound_type(shared, name, view_of(HeldArray(array), name).type(), signature);
    buffer = {static_cast<std::byte*>(array.data()), array.nbytes()};
  }
  checked(shared.turns.take([&]() -> Status {
    LINNET_TRY(shared.session.bind_output(name, buffer, signature));
    // The old array is released after the turn.
    std::swap(shared.bound_outputs[{signature, name}], array);
    if (buffer.empty()) shared.bound_outputs.erase({signature, name});
    return {};
  }));
}

void reset_state(SharedSession& shared) {
  checked(shared.turns.take([&] {
    shared.session.reset_state();
    return Status();
  }));
}

void bind_step_info(nb::module_& module) {
  nb::class_<StepInfo>(module, "StepInfo")
      .def_prop_ro("backend", text_of(&StepInfo::backend))
      .def_prop_ro("kernel", text_of(&StepInfo::kernel))
      .def_prop_ro("nodes", [](const StepInfo& step) { return texts(step.nodes); })
      .def_prop_ro("commands", [](const StepInfo& step) { return texts(step.commands); })
      .def_prop_ro("refusals", [](const StepInfo& step) { return texts(step.refusals); })
      .def_ro("depends_on", &StepInfo::depends_on)
      .def_ro("multiply_adds", &StepInfo::multiply_adds)
      .def_ro("calls", &StepInfo::calls)
      .def_ro("bytes", &StepInfo::bytes)
      .def_ro("seconds", &StepInfo::seconds)
      .def("__repr__", [](const StepInfo& step) {
        return nb::str("StepInfo({!r}, {!r}, {!r})")
            .format(text(step.backend), text(step.kernel), texts(step.nodes));
      });
}

}  // namespace

void bind_session(nb::module_& module) {
  bind_step_info(module);
  nb::class_<SharedSession>(module, "Session", collectable<SharedSession>())
      .def("__init__", &create, "model"_a, "options"_a)
      .def("run", &run, nb::arg(), nb::kw_only(), "signature"_a = "")
      .def("prepare", &prepare, "shapes"_a = nb::tuple(), nb::kw_only(), "signature"_a = "")
      .def("bind_output", &bind_output, "name"_a, "array"_a.none(), nb::kw_only(), "signature"_a = "")
      .def("reset_state", &reset_state)
      .def("cancel", [](SharedSession& shared) { shared.session.cancel(); })
      .def("steps", [](SharedSession& shared) { return shared.ask(&Session::steps); })
      .def_prop_ro("arena_bytes", [](SharedSession& shared) { return shared.ask(&Session::arena_bytes); })
      .def_prop_ro("unprepared", [](SharedSession& shared) { return text(shared.ask(&Session::unprepared)); })
      .def_prop_ro("threads", [](const SharedSession& shared) { return shared.session.threads(); })
      .def_prop_ro("isa", [](const SharedSession& shared) { return shared.session.isa(); })
      .def_prop_ro("inputs", [](const SharedSession& shared) { return list_of(shared.session.inputs()); })
      .def_prop_ro("outputs", [](const SharedSession& shared) { return list_of(shared.session.outputs()); });
}

}  // namespace linnet::python
