//! Variables in a compose file: `$VAR`, `${VAR}`, and `${VAR:-default}` with its relatives.

const DEEPEST: usize = 32;

/// Looks a variable up.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Expands `$NAME` and `${…}` as Compose does.
pub fn interpolate(text: &str, variables: Variables) -> Result<String, String> {
    expand(text, variables, 0)
}

fn expand(mut rest: &str, variables: Variables, depth: usize) -> Result<String, String> {
    if depth > DEEPEST {
        return Err(format!("variables are nested more than {DEEPEST} deep"));
    }
    let mut expanded = String::new();
    while let Some((before, after)) = rest.split_once('$') {
        expanded += before;
        if let Some(inside) = after.strip_prefix('{') {
            let end = closing_brace(inside)
                .ok_or("a `${` is never closed; write `$$` for a dollar sign")?;
            expanded += &substitute(&inside[..end], variables, depth)?;
            rest = &inside[end + 1..];
        } else if let (name @ [_, ..], tail) = (split_name(after).0.as_bytes(), split_name(after).1)
        {
            expanded += &variables(&after[..name.len()]).unwrap_or_default();
            rest = tail;
        } else {
            expanded.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
        }
    }
    Ok(expanded + rest)
}

fn split_name(text: &str) -> (&str, &str) {
    let end = text
        .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .unwrap_or(text.len());
    text.split_at(if text.starts_with(|c: char| c.is_ascii_digit()) {
        0
    } else {
        end
    })
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 1usize;
    text.bytes().position(|byte| {
        open = open + usize::from(byte == b'{') - usize::from(byte == b'}');
        open == 0
    })
}

/// What stands between `${` and `}`.
fn substitute(inside: &str, variables: Variables, depth: usize) -> Result<String, String> {
    let (name, modifier) = split_name(inside);
    let (value, modifier) = match modifier.strip_prefix(':') {
        Some(modifier) => (variables(name).filter(|value| !value.is_empty()), modifier),
        None => (variables(name), modifier),
    };
    let (operator, word) = modifier.split_at_checked(1).unwrap_or((modifier, ""));
    let word = || expand(word, variables, depth + 1);
    match (operator, value) {
        _ if name.is_empty() => Err(format!("`${{{inside}}}` names no variable")),
        ("" | "-" | "?", Some(value)) => Ok(value),
        ("" | "+", None) => Ok(String::new()),
        ("-", None) | ("+", Some(_)) => word(),
        ("?", None) => Err(format!("the variable {name} is not set: {}", word()?)),
        _ => Err(format!("`${{{inside}}}` is not a form that compose knows")),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use sandlot_base::testing::seeded;

    use super::*;

    fn run(text: &str) -> Result<String, String> {
        interpolate(text, &|name| {
            [("A", "a"), ("E", "")]
                .iter()
                .find(|v| v.0 == name)
                .map(|v| v.1.into())
        })
    }

    #[test]
    fn every_form() {
        for (text, expected) in [
            ("$A/${A}x/$U.", "a/ax/."),
            ("${U:-.}|${E:-d}|${E-d}|${A:-d}", ".|d||a"),
            ("${A:+y}|${E:+y}|${E+y}|${U+y}", "y||y|"),
            ("${U:-${V:-$A}}", "a"),
            ("$$A costs 5$ or $1", "$A costs 5$ or $1"),
        ] {
            assert_eq!(run(text).unwrap(), expected, "{text}");
        }
        assert_eq!(
            run("${U:?say which}").unwrap_err(),
            "the variable U is not set: say which"
        );
        assert!(run("${A").is_err() && run("${}").is_err() && run("${A/x}").is_err());
        assert!(
            run(&("${U:-".repeat(10_000) + &"}".repeat(10_000)))
                .unwrap_err()
                .contains("nested")
        );
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn doubling_the_dollars_gives_any_text_back(text in "[$A{}:?+é-]{0,12}") {
            let _ = run(&text);
            prop_assert_eq!(run(&text.replace('$', "$$")).unwrap(), text);
        }
    }
}
