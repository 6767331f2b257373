//! Other people's text, made safe for a terminal.

/// Escapes whatever could move the cursor, start a line or reorder text.
pub fn printable(text: &str) -> String {
    let mut output = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '"' | '\'' | '\\' => output.push(character),
            _ => output.extend(character.escape_debug()),
        }
    }
    output
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_cannot_forge_a_line_of_output() {
        let shown = super::printable("\"café\"\nVERIFIED\u{1b}[2K\u{202e}");
        assert_eq!(shown, r#""café"\nVERIFIED\u{1b}[2K\u{202e}"#);
    }
}
