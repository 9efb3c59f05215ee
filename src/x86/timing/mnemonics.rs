//! Names for sets of instructions: mnemonics, patterns and classes.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use iced_x86::Mnemonic;

use super::error::unknown;
use super::lines;

/// Several times as many as there are instructions. It bounds the time and the depth of an expansion.
const MOST_ALTERNATIVES: usize = 10_000;

/// Sorted by name.
static NAMES: LazyLock<Vec<(String, Mnemonic)>> = LazyLock::new(|| {
    let name = |mnemonic| {
        let mut name = format!("{mnemonic:?}");
        name.make_ascii_lowercase();
        (name, mnemonic)
    };
    let mut names: Vec<_> = Mnemonic::values().map(name).collect();
    names.sort();
    names
});

static CLASSES: LazyLock<BTreeMap<String, Vec<Mnemonic>>> = LazyLock::new(|| {
    let mut classes = BTreeMap::new();
    for line in lines::split(include_str!("../../../timings/classes.txt")) {
        let mut members = Vec::new();
        for word in line.value.split_whitespace() {
            let known = expand_with(&classes, word, &mut members);
            assert!(known, "`{word}` in the built-in class {} names no instruction", line.key);
        }
        classes.insert(line.key.into_owned(), members);
    }
    classes
});

/// Adds the instructions that `word` names. `others` are the further words that could have been meant.
pub fn expand(word: &str, others: &[&str], members: &mut Vec<Mnemonic>) -> Result<(), String> {
    let groups = word.split('{').skip(1).map(|group| group.split(',').count().max(2));
    if groups.fold(1, usize::saturating_mul) > MOST_ALTERNATIVES {
        return Err("a word has too many alternatives in braces; write it as several words".into());
    }
    if expand_with(&CLASSES, word, members) {
        return Ok(());
    }
    let names = NAMES.iter().map(|(name, _)| name).chain(CLASSES.keys()).map(String::as_str);
    Err(unknown("instruction", word, names.chain(others.iter().copied())))
}

/// Whether every alternative of `word` names an instruction.
fn expand_with(classes: &BTreeMap<String, Vec<Mnemonic>>, word: &str, members: &mut Vec<Mnemonic>) -> bool {
    if let Some((head, rest)) = word.split_once('{') {
        let Some((choices, tail)) = rest.split_once('}') else { return false };
        return choices
            .split(',')
            .all(|choice| expand_with(classes, &[head, choice, tail].concat(), members));
    }
    let before = members.len();
    if word.starts_with('@') {
        members.extend(classes.get(word).into_iter().flatten());
    } else {
        members.extend(named(word));
        members.extend(named(&["v", word].concat()));
    }
    members.len() > before
}

fn named(pattern: &str) -> impl Iterator<Item = Mnemonic> {
    let prefix = pattern.strip_suffix('*');
    let first = NAMES.partition_point(|(name, _)| name.as_str() < prefix.unwrap_or(pattern));
    let matches = move |name: &str| prefix.map_or(name == pattern, |prefix| name.starts_with(prefix));
    NAMES[first..].iter().take_while(move |(name, _)| matches(name)).map(|&(_, mnemonic)| mnemonic)
}

#[derive(Clone, Debug)]
pub struct MnemonicSet(Vec<bool>);

impl MnemonicSet {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut members = Vec::new();
        text.split_whitespace().try_for_each(|word| expand(word, &[], &mut members))?;
        let mut set = vec![false; Mnemonic::values().len()];
        members.into_iter().for_each(|mnemonic| set[mnemonic as usize] = true);
        Ok(Self(set))
    }

    pub fn contains(&self, mnemonic: Mnemonic) -> bool {
        self.0[mnemonic as usize]
    }
}
