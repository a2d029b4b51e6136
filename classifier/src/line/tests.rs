//! Holds the tables against each other.

use super::names;
use super::survey::{Grade, Meaning, Sign};
use crate::scan::search;
use crate::{Class, classify};

/// Each way to choose one element's words, with the first choice for the other elements.
fn wordings(phrase: &str) -> Vec<String> {
    let choices = |element: &str| -> Vec<String> {
        match element {
            "#" => vec!["7".into()],
            "~" | ".." => vec![String::new(), "xyz".into()],
            _ if element.starts_with('!') => vec![String::new()],
            _ => {
                let words = element.trim_end_matches('?').split('|');
                // A lone "t" is the end of a contraction.
                let spell = |word: &str| {
                    if word == "t" {
                        "n't".into()
                    } else {
                        word.replace('*', "")
                    }
                };
                let nothing = element.ends_with('?').then(String::new);
                nothing.into_iter().chain(words.map(spell)).collect()
            }
        }
    };
    let elements: Vec<_> = phrase.split(' ').map(choices).collect();
    let mut wordings = Vec::new();
    for (varied, words) in elements.iter().enumerate() {
        for word in words {
            let pick = |(at, words): (usize, &Vec<String>)| {
                if at == varied {
                    word.clone()
                } else {
                    words[0].clone()
                }
            };
            let words: Vec<_> = elements
                .iter()
                .enumerate()
                .map(pick)
                .filter(|word| !word.is_empty())
                .collect();
            wordings.push(
                words
                    .join(" ")
                    .replace(" n't", "n't")
                    .replace("nn't", "n't")
                    + " ",
            );
        }
    }
    wordings
}

fn phrases() -> impl Iterator<Item = (Meaning, &'static str)> {
    let groups = super::phrase_table::GROUPS.into_iter().flatten();
    groups.flat_map(|&(meaning, phrases)| phrases.iter().map(move |&phrase| (meaning, phrase)))
}

#[test]
fn every_phrase_that_matters_holds_a_needle() {
    let matters = |meaning: &Meaning| {
        use Sign::{Crash, Failure, Fatal, Traceback};
        match *meaning {
            Meaning::Cause(_, grade) => grade > Grade::Topic,
            Meaning::Says(sign) => matches!(sign, Failure | Fatal | Crash | Traceback),
            _ => false,
        }
    };
    let deaf: Vec<_> = phrases()
        .filter(|entry| matters(&entry.0))
        .flat_map(|entry| wordings(entry.1))
        .filter(|text| search::find(text.as_bytes(), 0..text.len()).is_none())
        .collect();
    assert!(deaf.is_empty(), "{deaf:#?}");
}

#[test]
fn no_phrase_is_shadowed_by_another() {
    let mut wrong = Vec::new();
    for (meaning, phrase) in phrases() {
        let Meaning::Cause(class, _) = meaning else {
            continue;
        };
        for text in wordings(phrase) {
            let found = classify(&format!("error: {text}")).class();
            if found != class {
                wrong.push(format!("{text}: {found}, not {class}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn first_elements_are_plain_words() {
    for (_, phrase) in phrases() {
        let first = phrase.split(' ').next().unwrap();
        assert!(
            first
                .bytes()
                .all(|byte| super::is_word_byte(byte) || byte == b'|'),
            "{phrase}"
        );
    }
}

#[test]
fn unnumbered_names_keep_their_classes() {
    for &(name, class) in names::UNNUMBERED {
        assert_eq!(
            crate::scan_text(&format!("step 3: {name}")).class(),
            class,
            "{name}"
        );
        assert_ne!(class, Class::None);
    }
}
