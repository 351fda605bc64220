"""Templates that use each part of Jinja that Linnet has, and conversations to render."""

EXPRESSIONS = r"""
1 + 2 * 3 - 4, 7 // 2, -7 // 2, 7 % -3, -7 % 3, 7 / 2, 2 ** 10, 2 ** -1, -2 ** 2, 7.5 // 2, -7.5 % 2, true + 1
1e3, 1e16, 1.5e-5, 0.0001, 0.1 + 0.2, 123456789.125, 1.0, -3|abs, -2.5|abs
'a' ~ 1 ~ none ~ missing ~ [1], 'ab' * 2, 2 * [1], 'a' * -1, [1] + [2], 'a' "b", ()
'a\n\t\\\'\x41\u00e9\U0001F426\101\q', "it's", 'say "x"', 'both \' "', 'é\u00a0\x00'
1 < 2, 2 <= 2, 'b' > 'a', 1 >= 1.5, 1 == 1.0, [1, 'a'] == [1, 'a'], {'a': 1, 'b': 2} == {'b': 2, 'a': 1}, none != 0
'b' in 'abc', 2 in [1, 2], 'a' in {'a': 0}, 'z' not in 'abc', 1 in missing, not 1 in [1], missing == missing
0 or 'x', 1 and [], none or false, not '', 1 if [] else 2 if {} else 3, (1 if false) is defined
text[0], text[-1], text[1:3], text[::-1], text[:99], text[-2:], text[5:1:-2], text[99] is defined, text|length
list[1:], list[:-1], list[::2], list[::-1], list[3:0:-1], list.0, list[-1], list[9] is undefined, list[none:2]
tool.name, tool['parameters']['a'], tool.nope is defined, none.a is defined, {1: 'x', 1: 'y', 2: 'z'}
tool|tojson, tool|tojson(indent=2), tool|tojson(true), tool|tojson(sort_keys=true, separators=(',', ':'))
[[], {}, (1,), {1: none}]|tojson(indent='\t'), '"\\\b\f\x01\x7f<'|tojson, tool|string
tool.keys()|list, tool.values()|list, tool.items()|list, tool|items|first, tool.get('x'), tool.get('x', 1), tool|list
' \u3000a b\x1c\n'|trim, 'xxaxy'.strip('xy'), ' a '.lstrip(), ' a '.rstrip(), 'éaé'|trim('é'), none|trim, 5|trim
' a  b c '.split(), ' a  b c '.split(none, 1), 'a,b,,'.split(','), 'a,b,c'.split(',', 1), ''.split(','), ''.split()
text.startswith('hé'), text.endswith(('x', '🐦')), text.find('l'), text.find('z'), '-'.join(['a', 'b'])
'aaa'.replace('a', 'bb', 2), 'éb'|replace('', '-'), 'abab'|replace('ab', ''), 'aB cD'|capitalize, 'aB cD'.title()
'aB'|upper, 'aB'.lower(), 'a\n\nb\n'|indent(2), 'a\n\nb'|indent('>', true, true), 'a\nb'|indent(first=true)
missing|default('d'), none|default('d'), ''|d('d', true), missing|default, missing|length, missing|list
'12'|int, ' -3.9 '|int, 'x'|int(7), 2.9|int, '1.5'|float, none|int, '007'|int, true|int
list|first, list|last, []|first is defined, list|reverse|list, text|reverse, list|join(', '), text|list, list|count
list|sort, list|sort(reverse=true), ['b', 'A', 'a']|sort, list|unique|list, list|min, list|max, tool|dictsort
list|select('odd')|list, list|reject('>', 1)|list, list|select('in', [1, 5])|list, [0, 1, '']|select|list
messages|selectattr('role', 'equalto', 'user')|map(attribute='content')|list, messages|rejectattr('role')|list
list|map('string')|join, messages|map(attribute='no', default=0)|list, messages|join('/', attribute='role')
[tool]|map(attribute='parameters.a')|list, messages|sort(attribute='role')|first, none|selectattr('a')|list
text is string, text is iterable, tool is mapping, tool is sequence, 1 is iterable, none is none, 1 is not number
true is boolean, 1 is true, false is false, 1.0 is float, true is integer, 4 is even, 9 is divisibleby 3, 1 is eq(1)
range(3)|list, range(1, 7, 2)|list, range(3, 0, -1)|list, range(0)|list, dict(a=1), strftime_now is defined
strftime_now('%Y')|length, bos_token, eos_token, tools, add_generation_prompt, messages[0]
""".strip().splitlines()

STATEMENTS = [
    "a\n  {% if true %}\n  b\n  {% endif %}\n  {# note #}\nc {% if 1 %} d{% endif %}\n\n",
    "a \n {%- if true -%} \n b \n {%- endif -%}\n {{- 1 -}} \n {#- note -#} c\n  {{ 2 }}\n  {%+ if 1 +%}\n{% endif %}",
    "  {% set a = 1 %}  {% set b = 2 %}\n  {% set c = {'a': {'b': '}}%}'}} %}\r\n{{ c }}\r{ x }}%}{",
    "{% for x in list %}{{ loop.index, loop.index0, loop.revindex, loop.revindex0, loop.first, loop.last }}"
    "{{ loop.length }}{{ loop.previtem }}{{ loop.nextitem }}{% endfor %}",
    "{% for x in list if x > 1 %}{{ x }}/{{ loop.length }}{% else %}no{% endfor %}"
    "{% for x in missing %}x{% else %}none{% endfor %}{% for c in text %}[{{ c }}]{% endfor %}",
    "{% for x in list %}{% for y in list %}{% if y == 1 %}{% continue %}{% elif y == 5 %}{% break %}{% endif %}"
    "{{ x }}{{ y }}{{ loop.index }} {% endfor %}{{ loop.index }}{% endfor %}",
    "{% for k, v in tool.items() %}{{ k }}={{ v }};{% endfor %}{% set a, b = 1, 2 %}{{ b }}{{ a }}"
    "{% for (k, v) in [(1, 2)] %}{{ v }}{% endfor %}",
    "{% set a = 0 %}{% for x in list %}{{ a }}{% set a = a + x %}{{ a }}{% endfor %}{{ a }}{{ x }}"
    "{% if true %}{% set a = 9 %}{% endif %}{{ a }}",
    "{% set ns = namespace(a=0, b=[]) %}{% for x in list %}{% set ns.a = ns.a + x %}{% set ns.b = ns.b + [x] %}"
    "{% endfor %}{{ ns.a }}{{ ns['b'] }}{{ ns.c is defined }}",
    "{% macro f(a, b=a * 2) %}<{{ a }}{{ b }}{{ g }}{{ x }}>{% endmacro %}{% set g = 'g' %}"
    "{% for x in [1] %}{{ f(x) }}{{ f(b=1, a=2)|upper }}{{ f(1, none) }}{% endfor %}",
    "{% macro show(v) %}{% if v is mapping %}{% for k in v %}({{ k }}:{{ show(v[k]) }}){% endfor %}"
    "{% else %}{{ v }}{% endif %}{% endmacro %}{{ show(tool) }}",
    "{% set a %} x{{ 1 }} {% endset %}[{{ a }}]{% set b | trim | upper %} y {% endset %}[{{ b }}]"
    "{% filter trim %} z {% endfilter %}",
]

VARIABLES = {
    "text": "héllo 🐦",
    "list": [3, 1, 2, 5, 1],
    "tool": {"name": "météo 🐦", "parameters": {"b": [1.5, True, None], "a": "x\ny"}, "description": ""},
}

TOOL = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "Gives the météo of a city.",
        "parameters": {
            "type": "object",
            "properties": {"city": {"type": "string", "description": "Its name"}},
            "required": ["city"],
        },
    },
}
CALL = {"id": "abcdefghi", "type": "function", "function": {"name": "weather", "arguments": {"city": "東京"}}}
QUESTION = {"role": "user", "content": "  Привет, 世界 🐦!\n"}
ANSWER = {"role": "assistant", "content": "<think>\nhm\n</think>\n\nमैं ठीक हूँ "}

# Messages, and the variables that go with them.
CONVERSATIONS = [
    ([QUESTION], {}),
    ([QUESTION, ANSWER], {"add_generation_prompt": False}),
    ([{"role": "system", "content": "Be brief."}, QUESTION, ANSWER, QUESTION], {"enable_thinking": False}),
    ([QUESTION, QUESTION], {"enable_thinking": True}),
    ([QUESTION], {"tools": [TOOL]}),
    (
        [
            QUESTION,
            {"role": "assistant", "content": "", "tool_calls": [CALL]},
            {"role": "tool", "content": "21 °C", "name": "weather", "tool_call_id": "abcdefghi"},
        ],
        {"tools": [TOOL]},
    ),
    ([{"role": "user", "content": [{"type": "text", "text": " parts "}]}], {}),
]
