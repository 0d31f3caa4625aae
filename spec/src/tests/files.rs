//! Specs on disk, as editors save them.

use std::fs;

use super::*;

fn load(bytes: &[u8]) -> Result<String, SpecError> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("spec.toml"), bytes).unwrap();
    Ok(Draft::load(folder.path())?.resolve()?.to_toml())
}

#[test]
fn a_spec_is_named_by_its_stem_or_its_folder() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("lakes");
    fs::create_dir(&folder).unwrap();
    for (file, given, name) in
        [("spec.toml", "spec.toml", "lakes"), ("spec.toml", "", "lakes"), ("x.toml", "x.toml", "x")]
    {
        fs::write(folder.join(file), TD).unwrap();
        let spec = Draft::load(&folder.join(given)).unwrap().resolve().unwrap();
        assert_eq!((spec.name.as_str(), &spec.folder), (name, &folder));
    }
    assert!(Draft::load(parent.path()).unwrap_err().to_string().contains("spec.toml: cannot read the spec"));
}

#[test]
fn encodings_and_line_endings_make_no_difference() {
    let text = TD.replace("\"icy\"", "\"Zürich\"");
    let clean = load(text.as_bytes()).unwrap();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let little: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let latin_comment = [b"# caf\xe9\n", text.as_bytes()].concat();
    for bytes in [windows.as_bytes(), &little, &big, &latin_comment] {
        assert_eq!(load(bytes).unwrap(), clean);
    }

    let latin: Vec<u8> = text.chars().map(|c| c as u8).collect();
    for bytes in [&latin, &little[2..]] {
        assert!(load(bytes).unwrap_err().remedy.contains("UTF-8"));
    }
}
