// The C functions for sessions.
#include <linnet/session.h>

#include "c_api/bridge.h"
#include "c_api/session_options.h"

using namespace linnet;
using namespace linnet::c_api;

struct linnet_session {
  struct Step {
    std::string backend;
    std::string kernel;
    std::string nodes;
    std::string refusals;
  };

  Session session;
  // Kept from run to run, so that a run allocates nothing.
  std::vector<Input> inputs{};
  std::optional<Outputs> outputs{};
  std::vector<Step> steps{};
};

namespace {

Status add_lists(const linnet_session_options& given, SessionOptions& options) {
  LINNET_ASSIGN(const auto nodes, array(given.float32_nodes, given.float32_node_count, "float32_nodes"));
  for (const char* node : nodes) options.float32_nodes.emplace_back(text_or_empty(node));

  LINNET_ASSIGN(const auto backends, array(given.backends, given.backend_count, "backends"));
  for (const linnet_backend* backend : backends) {
    if (backend == nullptr) return fail(ErrorCode::kInvalidArgument, "a backend is null");
    options.backends.push_back(backend->backend);
  }

  LINNET_ASSIGN(const auto customs,
                array(given.custom_operators, given.custom_operator_count, "custom_operators"));
  for (const linnet_custom_operator* custom : customs) {
    LINNET_ASSIGN(CustomOperator wrapped, from_c(custom));
    options.custom_operators.push_back(std::move(wrapped));
  }
  return {};
}

Status run(linnet_session& session, const char* signature, const linnet_input* inputs, size_t count) {
  session.outputs.reset();
  session.inputs.clear();
  LINNET_ASSIGN(const auto given, array(inputs, count, "inputs"));
  for (const linnet_input& input : given) {
    LINNET_ASSIGN(const TensorView tensor, from_c(input.tensor));
    session.inputs.push_back({text_or_empty(input.name), tensor});
  }
  LINNET_ASSIGN(session.outputs, session.session.run(session.inputs, text_or_empty(signature)));
  return {};
}

std::string as_lines(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += message("{}{}", text.empty() ? "" : "\n", printable(line));
  return text;
}

}  // namespace

Result<SessionOptions> c_api::session_options(const linnet_session_options* given) {
  SessionOptions options;
  if (given == nullptr) return options;
  LINNET_TRY(check_struct(given));
  if (given->precision < LINNET_PRECISION_FLOAT32 || given->precision > LINNET_PRECISION_STRICT_FLOAT32) {
    return fail(ErrorCode::kInvalidArgument, "{} is not a linnet_precision", given->precision);
  }
  options.threads = given->threads;
  options.precision = static_cast<Precision>(given->precision);
  options.fallback = !given->no_fallback;
  options.signature = text_or_empty(given->signature);
  options.max_isa = text_or_empty(given->max_isa);
  options.cache_dir = text_or_empty(given->cache_dir);
  options.memory_limit = given->memory_limit;
  LINNET_TRY(add_lists(*given, options));
  return options;
}

linnet_status linnet_session_create(const linnet_model* model, const linnet_session_options* options,
                                    linnet_session** session) {
  return call(__func__, {model, session}, [&]() -> Status {
    LINNET_ASSIGN(const SessionOptions converted, session_options(options));
    LINNET_ASSIGN(Session created, Session::create(model->model, converted));
    *session = new linnet_session{std::move(created)};
    return {};
  });
}

void linnet_session_free(linnet_session* session) { delete session; }

linnet_status linnet_session_input_count(const linnet_session* session, size_t* count) {
  return call(__func__, {session, count},
              [&] { return store_count(session->session.inputs().size(), count); });
}

linnet_status linnet_session_input_info(const linnet_session* session, size_t index,
                                        linnet_tensor_info* info) {
  return call(__func__, {session}, [&] { return store_info(session->session.inputs(), index, info); });
}

linnet_status linnet_session_output_count(const linnet_session* session, size_t* count) {
  return call(__func__, {session, count},
              [&] { return store_count(session->session.outputs().size(), count); });
}

linnet_status linnet_session_output_info(const linnet_session* session, size_t index,
                                         linnet_tensor_info* info) {
  return call(__func__, {session}, [&] { return store_info(session->session.outputs(), index, info); });
}

linnet_status linnet_session_prepare(linnet_session* session, const linnet_shape* shapes, size_t count) {
  return call(__func__, {session}, [&]() -> Status {
    LINNET_ASSIGN(const auto given, array(shapes, count, "shapes"));
    std::vector<InputShape> converted;
    for (const linnet_shape& shape : given) {
      LINNET_ASSIGN(converted.emplace_back().shape, from_c(shape));
    }
    return session->session.prepare(converted);
  });
}

linnet_status linnet_session_run(linnet_session* session, const linnet_input* inputs, size_t count) {
  return call(__func__, {session}, [&] { return run(*session, nullptr, inputs, count); });
}

linnet_status linnet_session_run_signature(linnet_session* session, const char* signature,
                                           const linnet_input* inputs, size_t count) {
  return call(__func__, {session}, [&] { return run(*session, signature, inputs, count); });
}

linnet_status linnet_session_output(const linnet_session* session, size_t index, linnet_tensor* tensor) {
  return call(__func__, {session, tensor}, [&]() -> Status {
    if (!session->outputs)
      return fail(ErrorCode::kInvalidArgument, "the session has not run, or its last run failed");
    LINNET_TRY(check_index(index, session->outputs->size()));
    *tensor = to_c((*session->outputs)[index]);
    return {};
  });
}

linnet_status linnet_session_bind_output(linnet_session* session, const char* name, void* data,
                                         size_t bytes) {
  return call(__func__, {session, name}, [&]() -> Status {
    LINNET_ASSIGN(const auto buffer, array(static_cast<std::byte*>(data), bytes, "data"));
    return session->session.bind_output(name, buffer);
  });
}

linnet_status linnet_session_reset_state(linnet_session* session) {
  return call(__func__, {session}, [&] {
    session->session.reset_state();
    return Status();
  });
}

linnet_status linnet_session_cancel(linnet_session* session) {
  return call(__func__, {session}, [&] {
    session->session.cancel();
    return Status();
  });
}

linnet_status linnet_session_step_count(linnet_session* session, size_t* count) {
  return call(__func__, {session, count}, [&] {
    const std::vector<StepInfo> steps = session->session.steps();
    session->steps = std::vector<linnet_session::Step>(steps.size());
    for (size_t i = 0; i < steps.size(); ++i) {
      session->steps[i] = {steps[i].backend, steps[i].kernel, as_lines(steps[i].nodes),
                           as_lines(steps[i].refusals)};
    }
    return store_count(steps.size(), count);
  });
}

linnet_status linnet_session_step_info(const linnet_session* session, size_t index, linnet_step_info* info) {
  return call(__func__, {session}, [&]() -> Status {
    LINNET_TRY(check_struct(info));
    LINNET_TRY(check_index(index, session->steps.size()));
    const linnet_session::Step& step = session->steps[index];
    *info = {info->size, step.backend.c_str(), step.kernel.c_str(), step.nodes.c_str(),
             step.refusals.c_str()};
    return {};
  });
}
