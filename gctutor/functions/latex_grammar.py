r"""What LaTeX adds to the grammar: fractions, roots, functions without brackets, norms, sums and products.

atom = ... | frac group group | root group group | "‖" sum "‖" ("_" group)? | name "_" group
     | function ("_" group)? ("^" atom)? (bracket | power+) | ("∑" | "∏") "_" "{" name "=" sum "}" "^" atom product

A sum is expanded by reading its tokens again for each value of the index, and a norm for each coordinate.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

import sympy

from gctutor.functions import algebra, latex_tokens
from gctutor.functions.grammar import Parser, Token
from gctutor.functions.names import Vocabulary, coordinate_names, symbol, typeset

MAX_ATOMS = 70_000  # numbers and names, once sums are expanded: enough for a triangular sum in 200 dimensions
_CALL_ATOMS = 30  # SymPy takes about as long over one function as over this many names
_MAX_TERMS = 1000  # in one sum or product
_PERIODIC = ("sin", "cos", "tan")
_ADD_BRACKETS = "This is ambiguous: where does {} end? Add brackets."


class LatexParser(Parser):
    def __init__(self, text: str, tokens: list[Token], vocabulary: Vocabulary, size: int) -> None:
        """`size` is the number that d stands for."""
        self.text, self.vocabulary, self.size = text, vocabulary, size
        vocabulary.aliases = {typeset(name): name for name in [*vocabulary.columns, *vocabulary.parameters]}
        tokens = latex_tokens.clauses_marked(latex_tokens.subscripts_first(tokens))
        sizes, self.indices = latex_tokens.dimension_letters(tokens), latex_tokens.indices(tokens)
        self.numbers = {letter: size for letter in sizes if not vocabulary.given(letter)}  # and indices, as they run
        tokens = latex_tokens.labels_joined(tokens, sizes | self.indices)
        heads = [tokens[at + 1].text for at in latex_tokens.outermost(tokens, "where")]
        vocabulary.local = {*self.numbers, *self.indices, *heads}
        super().__init__(text, tokens, vocabulary)
        self.clauses = {self.tokens[at + 1].text: at + 2 for at in latex_tokens.outermost(self.tokens, "where")}
        self.component: int | None = None  # inside a norm, the coordinate that x stands for
        self.roles: dict[str, Token] = {}  # where x was used as a "vector", and as a "scalar"
        self.atoms = self.vector_reads = 0
        self.axes = set(map(symbol, coordinate_names(vocabulary.dim)))

    def read(self) -> sympy.Expr:
        for at in latex_tokens.outermost(self.tokens, "where"):
            if not latex_tokens.defines(self.tokens, at + 1):
                raise self._error(self.tokens[at], "Only a definition, such as a = 20, can follow the formula.")
            if self.vocabulary.given(name := self.tokens[at + 1].text):
                raise self._error(self.tokens[at + 1], f"{name} is defined here and given a value too. Keep one.")
            stop = at - (self.tokens[at - 1].text == ",")
            self.tokens[stop] = replace(self.tokens[stop], kind="end")
        expression = super().read()
        if len(self.roles) == 2 and self.size > 1:
            cause = "This is ambiguous: the letter is the whole point elsewhere, and one coordinate here. Number it."
            raise self._error(self.roles["scalar"], cause)
        return expression

    def _right_hand_side(self, tokens: list[Token]) -> list[Token]:
        """Drop each leading name, as in f(\\mathbf{x}) = f(x_1, \\dots, x_d) =."""
        while (signs := latex_tokens.outermost(tokens, "=")) and "where" not in [t.text for t in tokens[: signs[0]]]:
            left = tokens[: signs[0]]
            shape = "".join("w" if token.kind in ("word", "bold") else token.text for token in left)
            if not re.fullmatch(r"w(\([w,…]+\))?", re.sub(r"_\{\w+\}|[{}]", "", shape)):
                raise self._error(tokens[signs[0]], "Only a name such as f(x, y) can stand before the equals sign.")
            if "…" not in shape:
                self._require_order([token for token in left[1:] if token.kind == "word"])
            tokens = tokens[signs[0] + 1 :]
        return tokens

    def _runs_on(self) -> bool:
        return self.next.kind == "word" and self.next.place - self.tokens[self.at - 1].place <= 1

    def _atom(self) -> sympy.Expr:
        token, self.atoms = self.next, self.atoms + 1
        if self._take("frac"):
            return self._placed(token, algebra.quotient, self._group(), self._group())
        if self._take("root"):
            degree = self._group()
            return self._placed(token, algebra.root, self._group(), degree)
        if self._take("∑", "∏"):
            with self._inside(token):
                return self._series(token)
        if token.text == "‖":
            return self._norm(token)
        if token.kind != "bold":
            return super()._atom()
        if self.vocabulary.is_vector(token.text) and self.component is None and self.size > 1:
            raise self._error(token, r"A vector cannot stand here. Use its coordinates, or its length \|x\|.")
        self.at += 1
        return self._name(token)

    def _group(self) -> sympy.Expr:
        if self.next.text != "{":
            raise self._unexpected()
        return self._bracket()[0]

    def _whole(self, token: Token, value: sympy.Expr, what: str) -> int:
        if not value.is_Integer:
            advice = " The dimension is d or n, unless a parameter has that name." if value.free_symbols else ""
            raise self._error(token, f"{what} must be a whole number, not {value}.{advice}")
        return int(value)

    def _name(self, token: Token) -> sympy.Expr:
        name, vocabulary = token.text, self.vocabulary
        if self._take("_"):
            return self._indexed(token, self._whole(token, self._group(), "A subscript"))
        stem, _, label = name.partition("_")
        if stem in self.clauses and label.isdecimal():
            return self._abbreviation(token, stem, int(label))
        if name in self.clauses:
            return self._abbreviation(token, name, None)
        if name in self.numbers:
            return sympy.Integer(self.numbers[name])
        if name in self.indices and not vocabulary.given(name):
            raise self._error(token, f"{name} is outside its sum or product. Put brackets round all that it covers.")
        if vocabulary.is_vector(name):
            if self.component is not None:
                self.roles["vector"], self.vector_reads = token, self.vector_reads + 1
                return vocabulary.coordinate(self.component, "vector")
            self.roles["scalar"] = token
        return super()._name(token)

    def _indexed(self, token: Token, index: int) -> sympy.Expr:
        if token.text in self.clauses:
            return self._abbreviation(token, token.text, index)
        if token.text in self.vocabulary.columns:
            cause = f"f is already a mean over the data. Write the loss on one sample, with {token.text} and no sum."
            raise self._error(token, cause)
        if self.vocabulary.is_vector(token.text):
            self.roles["vector"] = token
        return super()._name(replace(token, text=f"{token.text}_{index}"))

    def _abbreviation(self, token: Token, name: str, index: int | None) -> sympy.Expr:
        """The value of a name that a clause such as "where w_i = 1 + x_i/4" defines."""
        back, numbers, self.at = self.at, self.numbers, self.clauses[name]
        if index is not None and self._take("_") and self._take("{") and self.tokens[self.at + 1].text == "}":
            self.numbers, self.at = numbers | {self.next.text: index}, self.at + 2
        elif index is not None:
            raise self._error(token, f"{name} is defined without a subscript.")
        if not self._take("="):
            raise self._unexpected()
        with self._inside(token):
            value = self._sum()
        if self.next.kind != "end":
            raise self._unexpected()
        self.at, self.numbers = back, numbers
        self._require_room(token, 0)
        return value

    def _call(self, name: Token) -> sympy.Expr:
        self.atoms += _CALL_ATOMS
        base = self._group() if name.text == "log" and self._take("_") else None
        caret = self._take("^")
        exponent = self._atom() if caret else sympy.S.One
        name, exponent = self._inverted(name, exponent)
        if caret and exponent.is_number and not exponent.is_positive:
            raise self._ambiguous_power(name, caret)
        unseen = self.next.text == "{" and self.tokens[self.at + 1].text != "("  # \sin{x}^2 prints as sin x²
        if unseen and self.tokens[latex_tokens.group_end(self.tokens, self.at)].text == "^":
            raise self._error(name, _ADD_BRACKETS.format(f"the argument of {name.text}"))
        if self.next.text in ("(", "{"):
            arguments = self._bracket(several=name.text in ("max", "min"))
        else:
            with self._inside(name):
                arguments = [self._bare_argument(name)]
        value = self._applied(name, arguments)
        if base is not None:
            value = self._placed(name, algebra.quotient, value, self._applied(name, [base]))
        return self._placed(caret, algebra.raised, value, exponent) if caret else value

    def _bare_argument(self, name: Token) -> sympy.Expr:
        r"""As in \cos 2\pi x: factors up to the next function, of which only the last word may vary."""
        argument = self._signed()
        while self._starts_factor() and self.next.kind != "function" and self.next.text not in ("∑", "∏"):
            same_word = self.next.place == self.tokens[self.at - 1].place
            bracket = self.next.text == "(" and name.text not in _PERIODIC
            if bracket or (argument.free_symbols & self.axes and not same_word):
                raise self._error(self.next, _ADD_BRACKETS.format(f"the argument of {name.text}"))
            argument = self._placed(name, algebra.bounded, argument * self._power())
        if self.next.text == "/" or (self.next.text == "*" and not argument.free_symbols & self.axes):
            raise self._error(self.next, _ADD_BRACKETS.format(f"the argument of {name.text}"))
        return argument

    def _norm(self, bar: Token) -> sympy.Expr:
        outer, reads = self.component, self.vector_reads

        def entry(axis: int) -> sympy.Expr:
            self.component = axis
            return self._bracket()[0]

        entries = self._repeated(bar, entry, range(self.size))
        self.component = outer
        if self.vector_reads == reads:
            raise self._error(bar, r"A norm needs the whole point, as in \|x\|. For a number, write |x_1|.")
        order = self._group() if self._take("_") else sympy.Integer(2)
        total = sympy.Add(*(self._placed(bar, algebra.raised, algebra.Abs(entry), order) for entry in entries))
        return self._placed(bar, algebra.raised, total, self._placed(bar, algebra.quotient, sympy.S.One, order))

    def _series(self, sign: Token) -> sympy.Expr:
        index, values = self._limits(sign)
        outer = self.numbers

        def term(value: int) -> sympy.Expr:
            self.numbers = outer | {index: value}
            return self._summand(sign, index) if sign.text == "∑" else self._multiplicand(sign, index)

        # An empty sum is still read once, to find where it ends.
        terms = self._repeated(sign, term, values or [self.vocabulary.naming.first])[: len(values)]
        self.numbers = outer
        return self._placed(sign, algebra.bounded, sympy.Mul(*terms)) if sign.text == "∏" else sympy.Add(*terms)

    def _limits(self, sign: Token) -> tuple[str, range]:
        unclear = self._error(sign, r"Give the index and its limits, as in \sum_{i=1}^{d}.")
        if not (self._take("_") and self._take("{") and self.next.text in self.indices):
            raise unclear
        index, self.at = self.next.text, self.at + 1
        if self._take("}") and self.next.text != "^":
            return index, range(self.vocabulary.naming.first, self.vocabulary.naming.first + self.size)
        if not self._take("="):
            raise unclear
        low = self._whole(sign, self._sum(), "The lower limit")
        if not (self._take("}") and self._take("^")):
            raise unclear
        high = self._whole(sign, self._atom(), "The upper limit")
        if high - low >= _MAX_TERMS:
            raise self._error(sign, f"This has too many terms; the limit is {_MAX_TERMS:,}.")
        return index, range(low, high + 1)

    def _summand(self, sign: Token, index: str) -> sympy.Expr:
        """One term, and those after it that use the index. A further one might be inside the sum or outside."""
        terms = [self._product()]
        while self.next.text in ("+", "-") and latex_tokens.mentions(self.tokens, self.at, index):
            terms.append(self._product())
        if len(terms) > 1 and self.next.text in ("+", "-"):
            raise self._error(self.next, _ADD_BRACKETS.format("the sum"))
        return sympy.Add(*terms)

    def _multiplicand(self, sign: Token, index: str) -> sympy.Expr:
        """A last factor without the index might be inside the product or outside."""
        result = self._signed()
        while self._starts_factor() or self.next.text in ("*", "/"):
            token = self._take("*", "/") or self.next
            if not latex_tokens.mentions(self.tokens, self.at - 1, index):
                raise self._error(token, _ADD_BRACKETS.format("the product"))
            factor = self._signed()
            result = self._placed(token, algebra.quotient, result, factor) if token.text == "/" else result * factor
        return result

    def _repeated(self, token: Token, read: Callable[[int], sympy.Expr], values: Iterable[int]) -> list[sympy.Expr]:
        """The same tokens read once for each value. The first reading shows whether all would be past the limit."""
        start, before, values, results = self.at, self.atoms, list(values), list[sympy.Expr]()
        for value in values:
            self.at = start
            results.append(read(value))
            self._require_room(token, (self.atoms - before) * (len(values) - 1) if len(results) == 1 else 0)
        return results

    def _require_room(self, token: Token, ahead: int) -> None:
        if self.atoms + ahead > MAX_ATOMS:
            raise self._error(token, "Written out, this would be past the limit on the size of a formula.")
