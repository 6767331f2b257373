//! Ranks tools for a query by BM25F over English word stems, with no model and no stored index.

use std::collections::HashMap;

use heck::ToSnakeCase;
use rust_stemmers::{Algorithm, Stemmer};

use super::Match;
use crate::wire::object::Object;

/// For the name, the title, the description and the parameters.
const FIELD_WEIGHTS: [f64; 4] = [3.0, 1.0, 1.0, 0.3];
const SATURATION: f64 = 1.2;
const LENGTH_BIAS: f64 = 0.75;
/// What a synonym counts for, beside the word itself.
const SYNONYM_WEIGHT: f64 = 0.6;
const MAX_WORDS_PER_FIELD: usize = 512;
const MAX_QUERY_WORDS: usize = 64;
const FILLERS: &str = "a an and are as at be by can could do for from how i in is it me my of on or our please \
    that the this to want we what which with would you your";
/// Words that servers and people use for the same thing.
const SYNONYMS: [&str; 27] = [
    "create add new make open start insert register mkdir",
    "delete remove erase drop destroy discard rid purge rm",
    "update edit change modify set patch rename alter",
    "get read fetch show view retrieve display see describe detail",
    "list all every enumerate browse show ls",
    "read open cat contents",
    "write save store",
    "file disk md txt json csv pdf",
    "size big large",
    "history log",
    "sum add plus total",
    "search find look lookup query locate grep",
    "send post publish notify tell",
    "run execute trigger launch invoke start",
    "stop cancel abort kill terminate halt",
    "copy clone duplicate",
    "move transfer relocate",
    "download export save",
    "upload import attach",
    "directory folder dir mkdir ls",
    "repository repo",
    "issue ticket bug",
    "email mail",
    "image picture photo",
    "event meeting appointment",
    "user person people member",
    "database db",
];

/// A word of the query, as the stems that can stand for it and what each counts for.
type Term = HashMap<String, f64>;
type Fields = [Vec<String>; 4];

/// The positions of the tools that match, best first. An empty query matches all.
pub(super) fn rank(query: &str, tools: &[Match]) -> Vec<usize> {
    if query.trim_matches([' ', '*']).is_empty() {
        return (0..tools.len()).collect();
    }
    let documents: Vec<Fields> = tools.iter().map(fields).collect();
    let count = documents.len() as f64;
    let mean_lengths: [f64; 4] = std::array::from_fn(|field| {
        documents
            .iter()
            .map(|fields| fields[field].len() as f64)
            .sum::<f64>()
            / count
    });
    let mut scores: Vec<f64> = tools
        .iter()
        .map(|tool| {
            if tool.name.eq_ignore_ascii_case(query.trim()) {
                f64::INFINITY
            } else {
                0.0
            }
        })
        .collect();
    for term in terms(query) {
        let frequencies: Vec<f64> = documents
            .iter()
            .map(|fields| frequency(&term, fields, &mean_lengths))
            .collect();
        let holders = frequencies
            .iter()
            .filter(|frequency| **frequency > 0.0)
            .count() as f64;
        let rarity = ((count - holders + 0.5) / (holders + 0.5)).ln_1p();
        for (score, frequency) in scores.iter_mut().zip(frequencies) {
            *score += rarity * frequency / (SATURATION + frequency);
        }
    }
    let mut order: Vec<usize> = (0..tools.len())
        .filter(|index| scores[*index] > 0.0)
        .collect();
    order.sort_by(|left, right| scores[*right].total_cmp(&scores[*left]));
    order
}

fn frequency(term: &Term, fields: &Fields, mean_lengths: &[f64; 4]) -> f64 {
    let filled = fields
        .iter()
        .zip(mean_lengths)
        .zip(FIELD_WEIGHTS)
        .filter(|((words, _), _)| !words.is_empty());
    filled
        .map(|((words, mean), weight)| {
            let hits: f64 = words.iter().filter_map(|word| term.get(word)).sum();
            weight * hits / (1.0 - LENGTH_BIAS + LENGTH_BIAS * words.len() as f64 / mean)
        })
        .sum()
}

fn terms(query: &str) -> Vec<Term> {
    let groups = SYNONYMS.map(stems);
    let mut words = stems(query);
    words.truncate(MAX_QUERY_WORDS);
    words.sort_unstable();
    words.dedup();
    let term = |word: String| {
        let synonyms = groups
            .iter()
            .filter(|group| group.contains(&word))
            .flatten();
        let mut term: Term = synonyms
            .map(|synonym| (synonym.clone(), SYNONYM_WEIGHT))
            .collect();
        term.insert(word, 1.0);
        term
    };
    words.into_iter().map(term).collect()
}

fn fields(tool: &Match) -> Fields {
    let properties =
        Object::parse(&tool.input_schema).and_then(|schema| schema.object("properties"));
    let parameters = properties.into_iter().flatten().map(|(name, schema)| {
        let description =
            Object::parse(&schema).and_then(|schema| schema.read::<String>("description"));
        format!("{name} {} ", description.unwrap_or_default())
    });
    [
        &tool.name,
        &tool.title,
        &tool.description,
        &parameters.collect(),
    ]
    .map(|text| stems(text))
}

/// `listPullRequests` and `list_pull_requests` are three words. `GitHub` is two, and also one.
fn stems(text: &str) -> Vec<String> {
    let stemmer = Stemmer::create(Algorithm::English);
    let words = text
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .flat_map(|word| {
            let mut parts: Vec<String> =
                word.to_snake_case().split('_').map(String::from).collect();
            if parts.len() > 1 {
                parts.push(word.to_lowercase());
            }
            parts
        });
    words
        .filter(|word| !FILLERS.split(' ').any(|filler| filler == word))
        .take(MAX_WORDS_PER_FIELD)
        .map(|word| stemmer.stem(&word).into_owned())
        .collect()
}
