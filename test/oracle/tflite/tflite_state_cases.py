"""Cases for recurrent layers, control flow and variables."""

import numpy as np
from tflite_cases import NONE, RELU, RELU6, TANH, add, given, real, symmetric, weights
from tflite_layer_cases import HYBRID
from tflite_writer import Graph, Tensor, const, like, op

STEPS, BATCH, FEATURES, UNITS = 5, 2, 4, 6


def state(size):
    return Tensor(shape=(BATCH, size), variable=True)


def sequence(time_major, features=FEATURES):
    return real(*(STEPS, BATCH) if time_major else (BATCH, STEPS), features)


def twice(kind, make_input, *operands, **options):
    """Two layers with the same state, so that the second shows what the first has left in it."""
    results = [op(kind, make_input(), *operands, **options) for _ in range(2)]
    return [output for result in results for output in (result if isinstance(result, list) else [result])]


def rnn_operands(store=const):
    return [store(weights(UNITS, FEATURES)), store(weights(UNITS, UNITS)), weights(UNITS), state(UNITS)]


def rnn(activation, store=const):
    return twice("RNN", lambda: real(BATCH, FEATURES), *rnn_operands(store), fusedActivationFunction=activation)


def sequence_rnn(time_major):
    options = {"timeMajor": time_major, "fusedActivationFunction": TANH}
    return twice("UNIDIRECTIONAL_SEQUENCE_RNN", lambda: sequence(time_major), *rnn_operands(), **options)


def second_input(second, time_major, count):
    """The second input and its weights."""
    data = sequence(time_major) if second else None
    return [data, *[weights(UNITS, FEATURES) if second == "weighted" else None for _ in range(count)]]


def both_ways(kind, operands, time_major, merge, **options):
    options |= {"timeMajor": time_major, "mergeOutputs": merge, "fusedActivationFunction": TANH}
    return twice(kind, lambda: sequence(time_major), *operands, out=["float32"] * (1 if merge else 2), **options)


def bidirectional_rnn(time_major, merge, second):
    operands = [*rnn_operands(), *rnn_operands(), *second_input(second, time_major, 2)]
    return both_ways("BIDIRECTIONAL_SEQUENCE_RNN", operands, time_major, merge)


def lstm_weights(features, store=const):
    """The 17 operands of one direction, and its 2 states."""
    outputs = 3 if "projection" in features else UNITS

    def gates(count, *shape, store=store):
        return [None if gate == 0 and "cifg" in features else store(weights(*shape)) for gate in range(count)]

    operands = gates(4, UNITS, FEATURES) + gates(4, *[UNITS] if "diagonal" in features else [UNITS, outputs])
    operands += gates(3, UNITS) if "peepholes" in features else [None] * 3
    operands += gates(4, UNITS, store=const)
    operands += [store(weights(outputs, UNITS)), weights(outputs)] if "projection" in features else [None] * 2
    norms = gates(4, UNITS, store=const) if "norm" in features else []
    return operands, [state(outputs), state(UNITS), *norms]


def lstm_options(features):
    clips = {"cellClip": 0.6, "projClip": 0.3} if "clip" in features else {}
    return clips | {"fusedActivationFunction": RELU6 if "relu6" in features else TANH}


def lstm(features, store=const):
    operands, states = lstm_weights(features, store)
    return twice("LSTM", lambda: real(BATCH, FEATURES), *operands, *states, **lstm_options(features))


def sequence_lstm(features, store=const):
    operands, states = lstm_weights(features, store)
    options = {"timeMajor": "time" in features, "diagonalRecurrentTensors": "diagonal" in features}
    options |= lstm_options(features)
    return twice("UNIDIRECTIONAL_SEQUENCE_LSTM", lambda: sequence("time" in features), *operands, *states, **options)


def bidirectional_lstm(features, time_major, merge, second):
    (forward, forward_states), (backward, backward_states) = lstm_weights(features), lstm_weights(features)
    operands = [*forward, *backward, *forward_states, *backward_states, *second_input(second, time_major, 8)]
    return both_ways("BIDIRECTIONAL_SEQUENCE_LSTM", operands, time_major, merge)


def basic_lstm():
    operands = real(BATCH, FEATURES), real(BATCH, UNITS), weights(4 * UNITS, FEATURES + UNITS), weights(4 * UNITS)
    return op("LSTM", *operands, real(BATCH, UNITS), out=["float32"] * 4, kernelType=1, fusedActivationFunction=TANH)[
        :2
    ]


def svdf(rank, store=const):
    operands = store(weights(3 * rank, FEATURES)), store(weights(3 * rank, 4)), weights(3), state(3 * rank * 4)
    return twice("SVDF", lambda: real(BATCH, FEATURES), *operands, rank=rank, fusedActivationFunction=RELU)


for activation in [NONE, RELU, TANH]:
    add(f"RNN-{activation}", rnn, activation)
add("RNN-hybrid", rnn, TANH, symmetric, tolerance=HYBRID)
add("UNIDIRECTIONAL_SEQUENCE_RNN", sequence_rnn, False)
add("UNIDIRECTIONAL_SEQUENCE_RNN-time", sequence_rnn, True)
# Merged outputs are time-major only: otherwise LiteRT reads the state of all but the first batch out of bounds.
for index, variant in enumerate(
    [(True, False, None), (False, False, None), (True, True, "weighted"), (True, False, "plain")]
):
    add(f"BIDIRECTIONAL_SEQUENCE_RNN-{index}", bidirectional_rnn, *variant)
    add(f"BIDIRECTIONAL_SEQUENCE_LSTM-{index}", bidirectional_lstm, "plain", *variant)
add("BIDIRECTIONAL_SEQUENCE_LSTM-projection", bidirectional_lstm, "cifg-peepholes-projection", True, True, None)
for features in [
    "plain",
    "time-relu6",
    "cifg",
    "peepholes-clip",
    "cifg-peepholes",
    "projection-clip",
    "time-norm",
    "cifg-peepholes-projection-norm-clip",
]:
    add(f"LSTM-{features}", lstm, features)
    add(f"UNIDIRECTIONAL_SEQUENCE_LSTM-{features}", sequence_lstm, features)
add("UNIDIRECTIONAL_SEQUENCE_LSTM-diagonal", sequence_lstm, "diagonal")
add("UNIDIRECTIONAL_SEQUENCE_LSTM-hybrid", sequence_lstm, "peepholes-projection", symmetric, tolerance=HYBRID)
add("LSTM-hybrid", lstm, "plain", symmetric, tolerance=HYBRID)
add("LSTM-basic", basic_lstm)
add("SVDF", svdf, 1)
add("SVDF-rank", svdf, 3)
add("SVDF-hybrid", svdf, 2, symmetric, tolerance=HYBRID)


def subgraph(function, operands):
    inputs = [like(operand) for operand in operands]
    return Graph(function(*inputs), inputs)


def if_else(condition, then, otherwise, *operands):
    branches = {"thenSubgraphIndex": subgraph(then, operands), "elseSubgraphIndex": subgraph(otherwise, operands)}
    return op("IF", condition, *operands, out="float32", **branches)


def loop(count, body, *operands):
    """Runs `body` on `operands` that many times."""
    operands = [const(np.int32(0)), count, *operands]
    graphs = {
        "condSubgraphIndex": subgraph(lambda i, n, *_: [op("LESS", i, n, out="bool")], operands),
        "bodySubgraphIndex": subgraph(lambda i, n, *rest: [op("ADD", i, 1), n, *body(*rest)], operands),
    }
    return op("WHILE", *operands, out=[like(operand) for operand in operands], **graphs)[2:]


def branching(condition):
    return if_else(
        given([condition], "bool"), lambda a, b: [op("ADD", a, b)], lambda a, b: [op("TILE", b, [2])], real(3), real(3)
    )


def nested(x, y):
    small = op("LESS", op("SUM", x, [0]), 9.0, out="bool")
    step = if_else(small, lambda a: [op("EXP", a)], lambda a: [op("MUL", a, 0.1)], x)
    step.shape = x.shape
    return [step, *loop(const(np.int32(2)), lambda a: [op("SIN", a)], y)]


add("IF-then", branching, True)
add("IF-else", branching, False)
for count in [0, 1, 4]:
    add(f"WHILE-{count}", lambda n: loop(given(n), lambda x, y: [op("MUL", x, y), y], real(2, 3), real(3)), count)
add("WHILE-swap", lambda: loop(given(3), lambda x, y: [y, op("SUB", x, y)], real(3), real(3)))
add("WHILE-growing", lambda: loop(given(3), lambda x: [op("CONCATENATION", x, op("NEG", x))], real(2)))
add("WHILE-nested", lambda: loop(given(4), nested, real(3), real(2)))


def composite():
    operands = real(3, 4), real(4)
    decomposition = subgraph(lambda x, y: [op("MUL", op("TANH", x), y)], operands)
    options = {"name": "test.gate", "decompositionSubgraphIndex": decomposition, "compositeAttributes": [0, 0, 1]}
    return op("STABLEHLO_COMPOSITE", *operands, **options)


add("STABLEHLO_COMPOSITE", composite)


def handle(name):
    return op("VAR_HANDLE", out="resource", container="", sharedName=name)


def assign(name, value):
    return op("ASSIGN_VARIABLE", handle(name), value, out=[])


def read(name):
    return op("READ_VARIABLE", handle(name), out=Tensor(shape=(3,)))


def accumulate(first_value):
    start = op(
        "CALL_ONCE", out=[], initSubgraphIndex=Graph([assign("total", first_value), assign("other", weights(3))])
    )
    before = read("total")
    update = assign("total", op("ADD", before, real(3)))
    return [start, update, before, read("total"), read("other")]


def variable_in_loop():
    start = assign("total", real(3))

    def body(resource):
        total = op("READ_VARIABLE", resource, out=Tensor(shape=(3,)))
        return [resource, op("ASSIGN_VARIABLE", resource, op("COS", total), out=[])]

    return [start, loop(given(3), body, handle("total"))[0].producer, read("total")]


add("CALL_ONCE", lambda: accumulate(weights(3)))
add("CALL_ONCE-computed", lambda: accumulate(op("EXP", weights(3))))
add("VAR_HANDLE-in-loop", variable_in_loop)
