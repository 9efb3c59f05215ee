//! A [`Diff`] for a terminal, a pull request or a browser. All have the same finding and tables.

mod finding;
mod page;
mod tables;

use self::finding::{finding, verdict};
pub use self::page::{html, svg};
use self::tables::{Table, tables};
use super::style::{self, headline, joined, wrapped};
use crate::analysis::diff::{Diff, quoted};

/// `names` are those of the two results.
pub fn text(diff: &Diff, [before, after]: &[String; 2]) -> String {
    let verdict = verdict(diff).as_deref().map(headline).unwrap_or_default();
    let mut sections = vec![verdict, wrapped(&finding(diff)), wrapped(&format!("From {before} to {after}"))];
    for Table { rows, note } in tables(diff) {
        sections.push([style::table(&rows), note.as_deref().map(wrapped).unwrap_or_default()].concat());
    }
    joined(&sections)
}

/// In GitHub's dialect. Names are code spans, in which nothing is markup, a link or a mention.
pub fn markdown(diff: &Diff, [before, after]: &[String; 2]) -> String {
    let mut sections = Vec::from_iter(verdict(diff).map(|verdict| vec![format!("**{verdict}**")]));
    sections.push(vec![finding(diff)]);
    sections.extend(diff.warnings.iter().map(|warning| vec![format!("> **Warning:** {warning}.")]));
    sections.push(vec![format!("From {} to {}", quoted(before), quoted(after))]);
    for Table { rows, note } in tables(diff) {
        sections.push(markdown_table(&rows));
        sections.extend(note.map(|note| vec![note]));
    }
    joined(&sections)
}

fn markdown_table(rows: &[Vec<String>]) -> Vec<String> {
    let [heading, body @ ..] = rows else { return Vec::new() };
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let alignments = (0..heading.len()).map(|column| if column == 0 { ":--" } else { "--:" }.to_owned());
    let cell = |(column, cell): (usize, &String)| {
        if column == 0 { quoted(cell).replace('|', "\\|") } else { cell.replace('<', "&lt;") }
    };
    let body = body.iter().map(|row| line(row.iter().enumerate().map(cell).collect()));
    [line(heading.clone()), line(alignments.collect())].into_iter().chain(body).collect()
}
