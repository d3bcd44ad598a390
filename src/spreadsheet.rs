//! Text in a CSV file that people open in a spreadsheet, which would run some of it as a formula.

use std::borrow::Cow;

fn is_guarded(text: &str) -> bool {
    let is_number = text.strip_prefix('-').is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_digit()));
    text.trim_start_matches('\'').trim_start().starts_with(['=', '+', '-', '@']) && !is_number
}

/// Puts an apostrophe before text that could be taken for a formula.
pub fn guard(text: &str) -> Cow<'_, str> {
    if is_guarded(text) { format!("'{text}").into() } else { text.into() }
}

/// The text that [`guard`] was given.
pub fn unguard(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| is_guarded(rest)).unwrap_or(text)
}

#[test]
fn only_formulas_are_guarded_and_all_text_comes_back() {
    let texts = ["=1+1", "@x", "\t+x", "-2+3", "'=x", "-17", "'quoted", "a=b"];
    assert_eq!(texts.map(guard), ["'=1+1", "'@x", "'\t+x", "'-2+3", "''=x", "-17", "'quoted", "a=b"]);
    assert!(texts.iter().all(|&text| unguard(&guard(text)) == text));
}
