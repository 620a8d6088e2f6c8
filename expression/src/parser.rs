//! From text to a tree, by precedence climbing.

use crate::operator::Precedence;
use crate::token::{KEYWORDS, Token, scan};
use crate::{BinaryOp, Error, Expr, Function, Kind, Span, UnaryOp};

/// The most levels that a parsed tree has, so that a recursive walk cannot overflow the stack.
///
/// Each term of a sum is a level. As many brackets may be open at once.
pub const MAX_DEPTH: usize = 512;

/// The most nodes that a parsed tree has. Nested chains of comparisons would otherwise double it at each level.
pub const MAX_NODES: usize = 100_000;

impl Expr {
    /// Reads an expression.
    ///
    /// # Errors
    ///
    /// If the text is not an expression, or exceeds [`MAX_DEPTH`] or [`MAX_NODES`].
    pub fn parse(text: &str) -> Result<Self, Error> {
        Self::parse_with_names(text, &|_| false)
    }

    /// Like [`Self::parse`], but a keyword such as `pi` is a name if `is_name` says so, as a table's column may be.
    ///
    /// # Errors
    ///
    /// As for [`Self::parse`].
    pub fn parse_with_names(text: &str, is_name: &dyn Fn(&str) -> bool) -> Result<Self, Error> {
        let (token, span) = scan(text, 0)?;
        let mut parser = Parser { text, is_name, token, span, open_brackets: 0, open_operators: 0 };
        let whole = parser.expression(Precedence::Or)?;
        if parser.token == Token::End { Ok(*whole.expr) } else { Err(parser.expected("an operator")) }
    }
}

/// A tree with its measures, which are checked as it grows.
#[derive(Clone)]
struct Subtree {
    expr: Box<Expr>,
    depth: usize,
    nodes: usize,
}

fn too_deep(span: Span) -> Error {
    Error::new(span, format!("it has more than {MAX_DEPTH} levels of brackets or operators; split it into parts"))
}

impl Subtree {
    fn leaf(kind: Kind, span: Span) -> Self {
        Self { expr: Box::new(Expr { kind, span }), depth: 1, nodes: 1 }
    }

    /// A node over operands whose deepest has `depth` levels, and which have `nodes` nodes in all.
    fn branch(kind: Kind, span: Span, depth: usize, nodes: usize) -> Result<Self, Error> {
        if depth >= MAX_DEPTH {
            return Err(too_deep(span));
        } else if nodes >= MAX_NODES {
            return Err(Error::new(span, format!("it has more than {MAX_NODES} terms; split it into parts")));
        }
        Ok(Self { expr: Box::new(Expr { kind, span }), depth: depth + 1, nodes: nodes + 1 })
    }

    fn unary(op: UnaryOp, at: Span, operand: Self) -> Result<Self, Error> {
        let span = at.to(operand.expr.span);
        Self::branch(Kind::Unary(op, operand.expr), span, operand.depth, operand.nodes)
    }

    fn binary(op: BinaryOp, left: Self, right: Self) -> Result<Self, Error> {
        let span = left.expr.span.to(right.expr.span);
        let depth = left.depth.max(right.depth);
        Self::branch(Kind::Binary(op, left.expr, right.expr), span, depth, left.nodes + right.nodes)
    }

    fn call(function: Function, span: Span, arguments: Vec<Self>) -> Result<Self, Error> {
        if matches!(function, Function::Min | Function::Max) && arguments.len() > 2 {
            let mut arguments = arguments;
            let first = arguments.remove(0);
            return arguments.into_iter().try_fold(first, |a, b| Self::call(function, span, vec![a, b]));
        } else if arguments.len() != function.arity() {
            let name = function.name();
            let plural = if arguments.len() == 1 { "" } else { "s" };
            let usage = function.parameters().join(", ");
            let given = arguments.len();
            return Err(Error::new(span, format!("`{name}` has {given} argument{plural}; write {name}({usage})")));
        }
        let depth = arguments.iter().map(|argument| argument.depth).max().unwrap_or(0);
        let nodes = arguments.iter().map(|argument| argument.nodes).sum();
        let arguments = arguments.into_iter().map(|argument| *argument.expr).collect();
        Self::branch(Kind::Call(function, arguments), span, depth, nodes)
    }
}

struct Parser<'a> {
    text: &'a str,
    is_name: &'a dyn Fn(&str) -> bool,
    /// The next token, and where it is.
    token: Token<'a>,
    span: Span,
    open_brackets: usize,
    /// How many operators and calls are waiting for the operand that is being read.
    open_operators: usize,
}

impl Parser<'_> {
    /// Moves past the next token, and returns where it was.
    fn advance(&mut self) -> Result<Span, Error> {
        let passed = self.span;
        (self.token, self.span) = scan(self.text, passed.end)?;
        Ok(passed)
    }

    fn expected(&self, what: &str) -> Error {
        let found = &self.text[self.span.start..self.span.end];
        let message = match found {
            "" => format!("expected {what} at its end"),
            "&" | "|" | "!" => format!("expected {what} at `{found}`; logic is written `and`, `or` and `not`"),
            _ => format!("expected {what} at `{found}`"),
        };
        Error::new(self.span, message)
    }

    fn close(&mut self) -> Result<Span, Error> {
        if self.token == Token::Close { self.advance() } else { Err(self.expected("`)`")) }
    }

    fn binary_operator(&self) -> Option<BinaryOp> {
        match self.token {
            Token::Operator(op) => Some(op),
            Token::Word("and") => Some(BinaryOp::And),
            Token::Word("or") => Some(BinaryOp::Or),
            _ => None,
        }
    }

    /// Reads on while the operators bind at least as tightly as `loosest`.
    fn expression(&mut self, loosest: Precedence) -> Result<Subtree, Error> {
        let mut left = self.prefixed(loosest)?;
        while let Some(op) = self.binary_operator().filter(|op| op.precedence() >= loosest) {
            self.advance()?;
            let right = self.operand(op.right_precedence())?;
            left = if op.is_comparison() { self.chain(op, left, right) } else { Subtree::binary(op, left, right) }?;
        }
        Ok(left)
    }

    fn operand(&mut self, loosest: Precedence) -> Result<Subtree, Error> {
        if self.open_operators >= MAX_DEPTH {
            return Err(too_deep(self.span));
        }
        self.open_operators += 1;
        let operand = self.expression(loosest);
        self.open_operators -= 1;
        operand
    }

    /// A comparison, and those that continue it: `a < b < c` is `a < b and b < c`.
    fn chain(&mut self, op: BinaryOp, left: Subtree, right: Subtree) -> Result<Subtree, Error> {
        let mut middle = right.clone();
        let mut all = Subtree::binary(op, left, right)?;
        while let Some(op) = self.binary_operator().filter(|op| op.is_comparison()) {
            if let Some((_, span)) = middle.expr.first_draw() {
                return Err(Error::new(span, "a draw between two comparisons would be drawn twice; name it first"));
            }
            self.advance()?;
            let right = self.operand(op.right_precedence())?;
            let link = Subtree::binary(op, middle, right.clone())?;
            all = Subtree::binary(BinaryOp::And, all, link)?;
            middle = right;
        }
        Ok(all)
    }

    fn prefixed(&mut self, loosest: Precedence) -> Result<Subtree, Error> {
        while self.token == Token::Operator(BinaryOp::Add) {
            self.advance()?;
        }
        let op = match self.token {
            Token::Operator(BinaryOp::Sub) => UnaryOp::Neg,
            Token::Word("not") if loosest <= Precedence::Not && !(self.is_name)("not") => UnaryOp::Not,
            Token::Open => return self.bracketed(),
            _ => return self.atom(),
        };
        let at = self.advance()?;
        Subtree::unary(op, at, self.operand(op.precedence())?)
    }

    fn bracketed(&mut self) -> Result<Subtree, Error> {
        if self.open_brackets >= MAX_DEPTH {
            return Err(too_deep(self.span));
        }
        self.open_brackets += 1;
        let open = self.advance()?;
        let mut inner = self.expression(Precedence::Or)?;
        let close = self.close()?;
        self.open_brackets -= 1;
        // With its brackets in its span, the span of whatever holds it is balanced too.
        inner.expr.span = open.to(close);
        Ok(inner)
    }

    fn atom(&mut self) -> Result<Subtree, Error> {
        let kind = match self.token {
            Token::Number(x) => Kind::Number(x),
            Token::Quoted(name) => Kind::Name(name.to_owned()),
            Token::Word(word) if !KEYWORDS.contains(&word) || (self.is_name)(word) => {
                if scan(self.text, self.span.end)?.0 == Token::Open {
                    return self.call(word);
                }
                Kind::Name(word.to_owned())
            }
            Token::Word("pi") => Kind::Number(std::f64::consts::PI),
            _ => return Err(self.expected("a name or a number")),
        };
        Ok(Subtree::leaf(kind, self.advance()?))
    }

    fn call(&mut self, name: &str) -> Result<Subtree, Error> {
        let at = self.advance()?;
        let function = Function::from_name(name).ok_or_else(|| unknown_function(name, at))?;
        self.advance()?;
        let mut arguments = Vec::new();
        if self.token != Token::Close {
            arguments.push(self.operand(Precedence::Or)?);
            while self.token == Token::Comma {
                self.advance()?;
                arguments.push(self.operand(Precedence::Or)?);
            }
        }
        Subtree::call(function, at.to(self.close()?), arguments)
    }
}

fn unknown_function(name: &str, span: Span) -> Error {
    let functions = Function::ALL.map(Function::name).join(", ");
    Error::new(span, format!("there is no function `{name}`; the functions are {functions}"))
}
