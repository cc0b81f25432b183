"""One grammar for the everyday part of SpEL and Python, parsed into the nodes that the evaluator knows.

The methods of Parser run from the loosest binding to the tightest. All that is wrong whatever the data is
refused here, with its column.
"""

import ast
from collections.abc import Callable
from functools import lru_cache

from liteproc.errors import EvaluationError
from liteproc.expressions import syntax
from liteproc.expressions.patterns import compile_pattern
from liteproc.expressions.syntax import THIS, Comprehension, Elvis, Index, Path, Selection, Truth
from liteproc.expressions.tokens import Token, Tokens

MAX_LENGTH = 100_000
MAX_NESTING = 32
MAX_HEIGHT = 200

_LITERALS = {"true": True, "false": False, "null": None, "none": None}
_RESERVED = {"and", "or", "not", "in", "is", "if", "else", "for", "lambda", "import"}
_COMPARISONS: dict[str, type[ast.cmpop]] = {
    **dict.fromkeys(("==", "eq"), ast.Eq),
    **dict.fromkeys(("!=", "ne"), ast.NotEq),
    **dict.fromkeys(("<", "lt"), ast.Lt),
    **dict.fromkeys(("<=", "le"), ast.LtE),
    **dict.fromkeys((">", "gt"), ast.Gt),
    **dict.fromkeys((">=", "ge"), ast.GtE),
    "in": ast.In,
    "not": ast.NotIn,
    "is": ast.Is,
    "matches": syntax.Matches,
    "between": syntax.Between,
}
_SUMS: dict[str, type[ast.operator]] = {"+": ast.Add, "-": ast.Sub}
_PRODUCTS: dict[str, type[ast.operator]] = {
    "*": ast.Mult,
    "//": ast.FloorDiv,
    **dict.fromkeys(("/", "div"), ast.Div),
    **dict.fromkeys(("%", "mod"), ast.Mod),
}


@lru_cache(maxsize=1024)
def parse(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise EvaluationError(f"an expression may have at most {MAX_LENGTH:,} characters.")
    tokens = Tokens(text)
    tree = Parser(tokens).expression()
    tokens.expect("")
    level = [tree]
    for _ in range(MAX_HEIGHT):
        if not (level := [operand for node in level for operand in syntax.operands(node)]):
            return tree
    raise EvaluationError(f"an expression may chain at most {MAX_HEIGHT} operations.")


def _truth(node: ast.expr) -> ast.expr:
    match node:
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
            return node
    return Truth(node)


def _index(value: ast.expr, key: ast.expr, null_safe: bool = False) -> ast.expr:
    match value, key:
        case Path(), ast.Constant(str(step) | int(step)) if not null_safe:
            return Path(value.name, (*value.keys, step), value.rooted)
    return Index(value, key, null_safe)


class Parser:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.nesting = 0
        self.in_selection = False

    def nested(self, rule: Callable[[], ast.expr]) -> ast.expr:
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            raise self.tokens.fault(f"an expression may nest at most {MAX_NESTING} deep.")
        node = rule()
        self.nesting -= 1
        return node

    def at[**P, T](self, token: Token, check: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return check(*args, **kwargs)
        except EvaluationError as error:
            raise self.tokens.fault(str(error), token) from None

    def expression(self) -> ast.expr:
        return self.nested(self.choice)

    def choice(self) -> ast.expr:
        first = self.disjunction()
        if self.tokens.accept("?:"):
            return Elvis(first, self.expression())
        if self.tokens.accept("?"):
            chosen = self.expression()
            self.tokens.expect(":")
            return ast.IfExp(_truth(first), chosen, self.expression())
        if self.tokens.accept("if"):
            test = self.disjunction()
            self.tokens.expect("else")
            return ast.IfExp(_truth(test), first, self.expression())
        return first

    def disjunction(self) -> ast.expr:
        return self.logic(ast.Or(), ("||", "or"), lambda: self.logic(ast.And(), ("&&", "and"), self.negation))

    def logic(self, op: ast.boolop, spellings: tuple[str, str], operand: Callable[[], ast.expr]) -> ast.expr:
        values = [operand()]
        while self.tokens.accept(*spellings):
            values.append(operand())
        return ast.BoolOp(op, list(map(_truth, values))) if len(values) > 1 else values[0]

    def negation(self) -> ast.expr:
        if self.tokens.accept("not"):
            return ast.UnaryOp(ast.Not(), _truth(self.nested(self.negation)))
        return self.comparison()

    def comparison(self) -> ast.expr:
        values = [self.sum()]
        ops: list[ast.cmpop] = []
        while kind := _COMPARISONS.get(self.tokens.ahead):
            self.tokens.take()
            if kind is ast.NotIn:
                self.tokens.expect("in")
            elif kind is ast.Is and self.tokens.accept("not"):
                kind = ast.IsNot
            start = self.tokens.peek()
            values.append(self.sum())
            match kind(), values[-2], values[-1]:
                case ast.Is() | ast.IsNot(), _, ast.Constant(None | True | False):
                    pass
                case ast.Is() | ast.IsNot(), _, _:
                    raise self.tokens.fault("only None, True or False may follow is. Write ==.", start)
                case syntax.Matches(), _, ast.Constant(str(pattern)):
                    self.at(start, compile_pattern, pattern)
                case (ast.Eq() | ast.NotEq(), ast.Set(), _) | (ast.Eq() | ast.NotEq(), _, ast.Set()):
                    kind = syntax.BothEmpty if kind is ast.Eq else syntax.NotBothEmpty
            ops.append(kind())
        return ast.Compare(values[0], ops, values[1:]) if ops else values[0]

    def sum(self) -> ast.expr:
        return self.arithmetic(_SUMS, lambda: self.arithmetic(_PRODUCTS, self.unary))

    def arithmetic(self, kinds: dict[str, type[ast.operator]], operand: Callable[[], ast.expr]) -> ast.expr:
        node = operand()
        while kind := kinds.get(self.tokens.ahead):
            self.tokens.take()
            node = ast.BinOp(node, kind(), operand())
        return node

    def unary(self, caret_is_ambiguous: bool = False) -> ast.expr:
        if self.tokens.accept("!", "not"):
            return ast.UnaryOp(ast.Not(), _truth(self.nested(self.unary)))
        if self.tokens.accept("-", "+"):
            negative = self.tokens.last.source == "-"
            operand = self.nested(lambda: self.unary(caret_is_ambiguous=True))
            if negative and isinstance(operand, ast.Constant) and type(operand.value) is int:
                return ast.Constant(-operand.value)
            return ast.UnaryOp(ast.USub() if negative else ast.UAdd(), operand)
        base = self.postfix()
        if not self.tokens.accept("**", "^"):
            return base
        if caret_is_ambiguous and self.tokens.last.source == "^":
            raise self.tokens.fault("this ^ is ambiguous. Add parentheses, as in (-x) ^ 2 or -(x ^ 2).")
        return ast.BinOp(base, ast.Pow(), self.nested(lambda: self.unary(caret_is_ambiguous=True)))

    def postfix(self) -> ast.expr:
        node = self.atom()
        for _ in range(MAX_HEIGHT):
            if not self.tokens.accept(".", "?.", "["):
                return node
            null_safe = self.tokens.last.source == "?."
            if self.tokens.last.source == "[" or (null_safe and self.tokens.accept("[")):
                node = self.subscript(node, null_safe)
            elif self.tokens.accept("?", "!", "^", "$"):
                node = self.selection(node, null_safe)
            else:
                node = self.member(node, self.identifier(), null_safe)
        raise self.tokens.fault(f"an expression may chain at most {MAX_HEIGHT} operations.")

    def identifier(self) -> Token:
        word = self.tokens.word()
        if word.source.startswith("__") and word.source.endswith("__"):
            raise self.tokens.fault("Python's attributes are out of reach. For such a key, use ['…'].")
        return word

    def member(self, value: ast.expr, name: Token, null_safe: bool = False) -> ast.expr:
        if self.tokens.accept("("):
            from liteproc.expressions.calls import method_call

            return self.at(name, method_call, value, name.source, *self.arguments(), null_safe)
        return _index(value, ast.Constant(name.source), null_safe)

    def subscript(self, value: ast.expr, null_safe: bool = False) -> ast.expr:
        bounds = [ast.Constant(None) if self.tokens.ahead == ":" else self.expression()]
        while len(bounds) < 3 and self.tokens.accept(":"):
            bounds.append(ast.Constant(None) if self.tokens.ahead in (":", "]") else self.expression())
        self.tokens.expect("]")
        if len(bounds) == 1:
            return _index(value, bounds[0], null_safe)
        from liteproc.expressions.calls import method_call

        return method_call(value, "[:]", [*bounds, ast.Constant(None)][:3], [], null_safe)

    def selection(self, value: ast.expr, null_safe: bool) -> ast.expr:
        mark = self.tokens.last.source
        self.tokens.expect("[")
        outer, self.in_selection = self.in_selection, True
        body = self.expression()
        self.in_selection = outer
        self.tokens.expect("]")
        return Selection(value, mark, body if mark == "!" else _truth(body), null_safe)

    def arguments(self) -> tuple[list[ast.expr], list[ast.keyword]]:
        arguments: list[ast.expr] = []
        keywords: list[ast.keyword] = []
        while not self.tokens.accept(")"):
            if self.tokens.peek(1).source == "=":
                name = self.tokens.word().source
                self.tokens.take()
                keywords.append(ast.keyword(name, self.expression()))
            else:
                arguments.append(self.comprehension(self.expression()))
            self.comma(")")
        return arguments, keywords

    def comma(self, closer: str) -> None:
        if self.tokens.ahead != closer and not self.tokens.accept(","):
            raise self.tokens.unexpected(repr(closer))

    def atom(self) -> ast.expr:
        token = self.tokens.peek()
        if token.kind == "number":
            return ast.Constant(self.tokens.number())
        if token.kind == "text":
            quote = self.tokens.take().source[0]
            return ast.Constant(token.source[1:-1].replace(quote * 2, quote))
        if token.kind == "word" and token.source not in _RESERVED:
            return self.name()
        after_in = self.tokens.last.source.lower() in ("in", "between")
        if not self.tokens.accept("(", "[", "{"):
            raise self.tokens.unexpected("a value")
        if token.source == "{":
            return self.braces()
        if token.source == "(":
            return self.elements(")")
        if self.in_selection and not after_in and self.tokens.peek(1).source == "]":
            return self.subscript(Path(THIS))  # As in lines.?[['qty'] > 1].
        return self.elements("]")

    def name(self) -> ast.expr:
        token = self.identifier()
        name = token.source
        if name.lower() in _LITERALS:
            return ast.Constant(_LITERALS[name.lower()])
        if name.startswith("#"):
            return self.reference(name)
        if self.tokens.ahead != "(":
            return Path(name)
        from liteproc.expressions.calls import function_call
        from liteproc.expressions.functions import FUNCTIONS

        if name == "T":
            name = self.java_function()
        elif self.in_selection and name not in FUNCTIONS:
            return self.member(Path(THIS), token)
        self.tokens.expect("(")
        return self.at(token, function_call, name, *self.arguments())

    def reference(self, name: str) -> ast.expr:
        if name == THIS and self.in_selection:
            return Path(THIS)
        if name in ("#root", THIS):
            self.tokens.expect(".")
            return Path(self.identifier().source, rooted=True)
        return Path(name.removeprefix("#"), rooted=True)

    def java_function(self) -> str:
        """Read the rest of T(java.lang.Math).abs, as Math.abs."""
        self.tokens.expect("(")
        owner = self.tokens.word().source
        while self.tokens.accept("."):
            owner = self.tokens.word().source
        self.tokens.expect(")")
        self.tokens.expect(".")
        return f"{owner}.{self.tokens.word().source}"

    def elements(self, closer: str, first: ast.expr | None = None) -> ast.expr:
        if first is None and self.tokens.accept(closer):
            return ast.List([])
        first = first or self.expression()
        if (closer != "}" and self.tokens.ahead == "for") or closer == self.tokens.ahead == ")":
            node = self.comprehension(first)
            self.tokens.expect(closer)
            return node
        elements = [first]
        self.comma(closer)
        while not self.tokens.accept(closer):
            elements.append(self.expression())
            self.comma(closer)
        return ast.List(elements)

    def braces(self) -> ast.expr:
        if self.tokens.accept("}"):
            return ast.Set([])  # An empty list, marked so that it can stand for Python's empty map too.
        entries = ast.Dict([], [])
        if self.tokens.accept(":"):
            self.tokens.expect("}")
            return entries
        while not self.tokens.accept("}"):
            if self.tokens.peek().kind == "word" and self.tokens.peek(1).source == ":":
                self.tokens.take()
                raise self.tokens.fault("a bare key is ambiguous. Write 'key', or (key) for a variable.")
            key = self.expression()
            if not entries.keys and self.tokens.ahead != ":":
                return self.elements("}", key)
            self.tokens.expect(":")
            entries.keys.append(key)
            entries.values.append(self.expression())
            self.comma("}")
        return entries

    def comprehension(self, body: ast.expr) -> ast.expr:
        """Wrap the body in the loops that follow it, if any do."""
        if not self.tokens.accept("for"):
            return body
        parenthesised = self.tokens.accept("(")
        targets = [self.identifier().source]
        while self.tokens.accept(","):
            targets.append(self.identifier().source)
        if parenthesised:
            self.tokens.expect(")")
        self.tokens.expect("in")
        value = self.nested(self.disjunction)
        conditions = []
        while self.tokens.accept("if"):
            conditions.append(_truth(self.nested(self.disjunction)))
        condition = ast.BoolOp(ast.And(), conditions) if len(conditions) > 1 else next(iter(conditions), None)
        inner = self.nested(lambda: self.comprehension(body))
        return Comprehension(targets, value, condition, inner, flatten=inner is not body)
