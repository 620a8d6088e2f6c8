//! The language as its users meet it: examples with known values, and seeded random expressions.

use fastrand::Rng;
use wmsweep_expression::{BinaryOp, Expr, Function, Kind, MAX_DEPTH, UnaryOp};

fn parse(text: &str) -> Expr {
    Expr::parse(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn value(text: &str) -> f64 {
    let names = [("per", 0.1), ("next.v", 3.0), ("val/loss", 4.0), ("3d", 5.0), ("unknown", f64::NAN)];
    parse(text).evaluate(&|wanted| names.iter().find(|(name, _)| *name == wanted).map(|&(_, x)| x)).unwrap()
}

#[test]
fn examples_have_their_values() {
    let cases = [
        ("1 + 2*3 - 4/8", 6.5),
        ("-2^2", -4.0),
        ("2**3^2", 512.0),
        ("2^-1*4", 2.0),
        ("0.2 < per < 0.6", 0.0),
        ("(0.2 < per) < 0.6", 1.0),
        ("3 > 2 > 1 = 1", 1.0),
        ("1 or 1 and 0", 1.0),
        ("not 1 > 2 and not 0", 1.0),
        ("next.v*`val/loss` + 3d + 1e+1 + +.5", 27.5),
        ("min(3, 1, 2) + max(3, 5, 4)", 6.0),
        ("clip(5, 0, 2) + clip(-5, -1, 2) + clip(0.5, 0, 1)", 1.5),
        ("floor(-1.5) + sign(-3) + sign(0) + abs(-8)", 5.0),
        ("atan2(1, 0)/pi + cos(pi) + sin(pi/2)", 0.5),
        ("log10(1000) + log2(8) + ln(1) + exp(0) + sqrt(4) + tan(0) + tanh(99)", 10.0),
        ("normal() + uniform(1, 2)", 1.5),
        ("if(per > 0, 7, sqrt(-1)) + if(0, unknown, 1)", 8.0),
        ("(unknown and 0) + (2 or unknown)", 1.0),
    ];
    for (text, expected) in cases {
        assert_eq!(value(text), expected, "{text}");
    }
}

#[test]
fn what_is_unknown_spreads() {
    let cases = ["? < 1", "? != 1", "?^0", "1^?", "not ?", "? and 1", "? or 0", "min(?, 1)", "if(?, 1, 1)", "sign(?)"];
    for text in cases {
        assert!(value(&text.replace('?', "unknown")).is_nan(), "{text}");
    }
}

#[test]
fn the_canonical_text_ignores_spelling() {
    let cases = [
        ("((a))+ (b *c)**2.0", "a + (b*c)^2"),
        ("a-(b-c)-(d)", "a - (b - c) - d"),
        ("(-a)^(-b) = -(a^b)", "(-a)^-b == -a^b"),
        ("not(`a`<`b c`<=`pi`)", "not (a < `b c` and `b c` <= `pi`)"),
        ("max( 1E-7,1e3,pi , 1e400)", "max(max(max(1e-7, 1000), pi), 1e999)"),
    ];
    for (text, canonical) in cases {
        assert_eq!(parse(text).to_string(), canonical);
    }
}

#[test]
fn a_mistake_is_named_with_its_place() {
    let cases = [
        ("é + * 2", "*", "expected a name or a number at `*`"),
        ("(a + b", "", "expected `)` at its end"),
        ("a b", "b", "expected an operator at `b`"),
        ("a && b", "&", "logic is written `and`"),
        ("1 + not a", "not", "expected a name or a number"),
        ("1 + log(a)", "log", "there is no function `log`"),
        ("1 + clip(a, 1)", "clip(a, 1)", "write clip(x, low, high)"),
        ("1 + `a", "`", "never closed"),
        ("0 < 2*normal() < 1", "normal()", "drawn twice"),
    ];
    for (text, place, message) in cases {
        let error = Expr::parse(text).unwrap_err();
        assert_eq!(&text[error.span.start..error.span.end], place, "{text}");
        assert!(error.message.contains(message), "{text}: {error}");
    }
    assert_eq!(parse("1 + x").evaluate(&|_| None).unwrap_err().span.start, 4);
}

#[test]
fn names_are_visited_in_order_and_may_shadow_keywords() {
    let text = "pi*if(a, next.v, -b)";
    let mut names = Vec::new();
    let expr = Expr::parse_with_names(text, &|word| word == "pi").unwrap();
    expr.visit_names(|name, span| names.push((name, span.start)));
    assert_eq!(names, [("pi", 0), ("a", 6), ("next.v", 9), ("b", 18)]);
}

#[test]
fn size_is_limited_before_the_stack_is() {
    let shapes =
        [("", "+1"), ("(", ")"), ("-", ""), ("not ", ""), ("1^", ""), ("abs(", ")"), ("1*(", ")"), ("1<(", ")")];
    for (before, after) in shapes {
        let nested = |levels: usize| format!("{}1{}", before.repeat(levels), after.repeat(levels));
        let deepest = parse(&nested(MAX_DEPTH - 1));
        assert_eq!(parse(&deepest.to_string()), deepest.clone());
        assert!(deepest.evaluate(&|_| None).unwrap().is_finite());
        assert!(Expr::parse(&nested(100_000)).unwrap_err().message.contains("levels"), "{before}{after}");
    }
    let doubling = format!("{}x{}", "0<(".repeat(60), ")<1".repeat(60));
    assert!(Expr::parse(&doubling).unwrap_err().message.contains("terms"));
}

fn random_tree(rng: &mut Rng, depth: usize) -> Expr {
    use BinaryOp::*;
    let operand = |rng: &mut Rng| random_tree(rng, depth - 1);
    Expr::from(match rng.usize(..if depth == 0 { 2 } else { 8 }) {
        0 => Kind::Number([0.0, 2.0, rng.f64(), f64::from_bits(rng.u64(..0x7ff << 52))][rng.usize(..4)]),
        1 => Kind::Name(rng.choice(["x", "next.v", "a b", "or", "pi", "1e", "12", "é", "abs", ""]).unwrap().to_owned()),
        2 => Kind::Unary(rng.choice([UnaryOp::Neg, UnaryOp::Not]).unwrap(), operand(rng).into()),
        3 => {
            let function = rng.choice(Function::ALL).unwrap();
            Kind::Call(function, (0..function.arity()).map(|_| operand(rng)).collect())
        }
        _ => {
            let op = rng.choice([Add, Sub, Mul, Div, Pow, Lt, Le, Gt, Ge, Eq, Ne, And, Or]).unwrap();
            Kind::Binary(op, operand(rng).into(), operand(rng).into())
        }
    })
}

#[test]
fn any_tree_is_read_back_from_its_text() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..5000 {
        let tree = random_tree(&mut rng, 5);
        assert_eq!(parse(&tree.to_string()), tree, "{tree}");
    }
}

/// Evaluates words without brackets as one does by hand: split at the loosest operator, and recur on the parts.
fn by_splitting(words: &[&str]) -> f64 {
    let follows_number = |at: usize| at > 0 && words[at - 1].parse::<f64>().is_ok();
    let places = |symbols: &[&str]| -> Vec<usize> {
        (0..words.len()).filter(|&at| symbols.contains(&words[at]) && follows_number(at)).collect()
    };
    let sides = |at: usize| [by_splitting(&words[..at]), by_splitting(&words[at + 1..])];
    let comparisons = places(&["<", ">=", "=="]);
    if let Some(&at) = places(&["or"]).last() {
        sides(at).iter().any(|&x| x != 0.0).into()
    } else if let Some(&at) = places(&["and"]).last() {
        sides(at).iter().all(|&x| x != 0.0).into()
    } else if words[0] == "not" {
        (by_splitting(&words[1..]) == 0.0).into()
    } else if !comparisons.is_empty() {
        let terms: Vec<f64> = words.split(|word| ["<", ">=", "=="].contains(word)).map(by_splitting).collect();
        let holds = |(&at, pair): (&usize, &[f64])| match words[at] {
            "<" => pair[0] < pair[1],
            ">=" => pair[0] >= pair[1],
            _ => pair[0] == pair[1],
        };
        comparisons.iter().zip(terms.windows(2)).all(holds).into()
    } else if let Some(&at) = places(&["+", "-"]).last() {
        let [a, b] = sides(at);
        if words[at] == "+" { a + b } else { a - b }
    } else if let Some(&at) = places(&["*", "/"]).last() {
        let [a, b] = sides(at);
        if words[at] == "*" { a * b } else { a / b }
    } else if words[0] == "-" {
        -by_splitting(&words[1..])
    } else if let Some(&at) = places(&["^"]).first() {
        let [a, b] = sides(at);
        libm::pow(a, b)
    } else {
        words[0].parse().unwrap()
    }
}

#[test]
fn precedence_agrees_with_an_evaluation_by_splitting() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..20_000 {
        let mut words = Vec::new();
        for _ in 0..rng.usize(1..7) {
            if matches!(words.last(), None | Some(&("and" | "or"))) && rng.u8(..4) == 0 {
                words.push("not");
            }
            if rng.u8(..4) == 0 {
                words.push("-");
            }
            // Powers of these stay finite, so that no NaN arises.
            words.push(rng.choice(["0.5", "1", "1.25"]).unwrap());
            words.push(rng.choice(["+", "-", "*", "/", "^", "<", ">=", "==", "and", "or"]).unwrap());
        }
        words.pop();
        assert_eq!(value(&words.join(" ")), by_splitting(&words), "{}", words.join(" "));
    }
}

#[test]
fn rubbish_is_an_error_with_a_place_in_the_text() {
    let pieces: Vec<&str> =
        "x|1|e|.|(|)|,|`|<|=|!|-|+|*|^| |é|\u{2003}|😀|not|and|min(|if(|normal()|pi".split('|').collect();
    let mut rng = Rng::with_seed(3);
    for _ in 0..50_000 {
        let text: String = (0..rng.usize(..10)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        match Expr::parse(&text) {
            Ok(expr) => assert_eq!(parse(&expr.to_string()), expr, "{text}"),
            Err(error) => assert!(text.get(error.span.start..error.span.end).is_some(), "{text}"),
        }
    }
}
