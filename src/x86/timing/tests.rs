use std::collections::BTreeMap;

use super::TimingTable;

fn complaint(key: &str, value: &str) -> String {
    let rows = BTreeMap::from([(key.to_owned(), value.to_owned())]);
    TimingTable::load("skylake", &rows).expect_err("the row is wrong").to_string()
}

#[test]
fn every_built_in_table_loads() {
    for name in TimingTable::NAMES {
        if let Err(error) = TimingTable::load(name, &BTreeMap::new()) {
            panic!("{name}: {error}");
        }
    }
}

#[test]
fn ports_are_numbered_in_the_order_declared() {
    let table = TimingTable::load("goldencove", &BTreeMap::new()).unwrap();
    assert_eq!(table.port_names()[8..], ["p8", "p9", "pA", "pB"]);
}

#[test]
fn an_unknown_table_gets_the_nearest_name() {
    let error = TimingTable::load("skylak", &BTreeMap::new()).unwrap_err();
    assert_eq!(error.to_string(), "unknown timing table `skylak`; did you mean `skylake`?");
}

#[test]
fn a_wrong_row_is_named_with_its_cure() {
    for (key, value, cure) in [
        ("imull r64,r64", "p1:3", "did you mean `imul`?"),
        ("@shfit", "p1:3", "did you mean `@shift`?"),
        ("zero_idiom", "xor", "did you mean `zero_idioms`?"),
        ("imul r64,r65", "p1:3", "did you mean `r64`?"),
        ("imul +lok", "p1:3", "did you mean `lock`?"),
        ("r64,r64", "p1:3", "names no instruction"),
        (&("{}".repeat(30_000) + "add"), "p1:3", "too many alternatives"),
        (&("{,}".repeat(60) + "add"), "p1:3", "too many alternatives"),
        ("imul", "p9:3", "The ports are p0 p1"),
        ("imul", "p1 3", "PORTS:LATENCY"),
        ("imul", "p1:fast", "whole number from 1"),
        ("imul", "p1:3(a>rest)", "other side"),
        ("imul", "p1:3(a,b", "must end like"),
        ("imul", "", "needs µops"),
        ("imul", "1000*p1 1000*p1", "more than 1000"),
        ("decoder", "intle", "did you mean `intel`?"),
        ("decoder", "zzz", "unknown decoder `zzz`; use intel, amd or textbook"),
        ("ports alu", "é", "unknown port"),
        ("port_names", "p0123456789 q0123456789", "not 20"),
    ] {
        let message = complaint(key, value);
        assert!(message.starts_with(&format!("timing row `{key}`: ")) && message.contains(cure), "{message}");
    }
}
