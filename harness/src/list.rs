//! `permatrix list`.

use std::{fmt::Write, sync::Arc};

use permatrix_engine::plan::{Cell, Plan};
use permatrix_history::{file, recall::Recall};
use permatrix_reports::escape;
use permatrix_scenario::format::{
    Scenario,
    claims::{Claim, Claims},
    ledger::LEDGER,
};
use serde_json::{Value, json};

use crate::{
    exit::Exit,
    options::{self, Filters},
    output::{PlainFormat, print},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  permatrix list --tag core
  permatrix list --claims
  permatrix list --changes")]
pub struct Args {
    /// Built-in scenarios by name, or files and folders [default: the built-in suite]
    #[arg(value_name = "NAME|PATH")]
    scenarios: Vec<String>,
    /// List the documented claims instead, each with the scenarios that cover it
    #[arg(long)]
    claims: bool,
    /// List the changelog's entries on permissions instead, and how many of them the scenarios catch
    #[arg(long, conflicts_with = "claims")]
    changes: bool,
    /// What goes to standard output
    #[arg(long, default_value = "text")]
    format: PlainFormat,
    #[command(flatten)]
    filters: Filters,
}

pub fn main(args: Args) -> anyhow::Result<Exit> {
    let (claims, scenarios) = options::load(&args.scenarios)?;
    let plan = args.filters.plan(&scenarios, None)?;
    let groups: Vec<_> = plan.cells.chunk_by(|a, b| Arc::ptr_eq(&a.scenario, &b.scenario)).collect();
    let chosen: Vec<_> = groups.iter().map(|cells| cells[0].scenario.as_ref()).collect();
    print(&match (args.claims, args.format) {
        (_, format) if args.changes => recall(&plan, format)?,
        (false, PlainFormat::Text) => scenario_table(&chosen, plan.cells.len())?,
        (false, PlainFormat::Json) => {
            escape::json(&groups.iter().map(|cells| scenario_json(cells)).collect::<Value>())
        }
        (true, PlainFormat::Text) => claim_table(&claims, &chosen)?,
        (true, PlainFormat::Json) => {
            escape::json(&claims.all.iter().map(|claim| claim_json(claim, &chosen)).collect::<Value>())
        }
    })?;
    Ok(if plan.total == 0 { Exit::NothingRan } else { Exit::Ok })
}

fn recall(plan: &Plan, format: PlainFormat) -> anyhow::Result<String> {
    let history = file::shipped();
    let recall = Recall::of(&LEDGER.entries, &history, &plan.cells);
    Ok(match format {
        PlainFormat::Text => recall.text()?,
        PlainFormat::Json => escape::json(&recall),
    })
}

fn scenario_table(scenarios: &[&Scenario], cells: usize) -> Result<String, std::fmt::Error> {
    let width = scenarios.iter().map(|scenario| scenario.name.chars().count()).max().unwrap_or_default();
    let mut text = String::new();
    for scenario in scenarios {
        let tags =
            if scenario.tags.is_empty() { String::new() } else { format!(" [{}]", scenario.tags.join(", ")) };
        writeln!(text, "{}", escape::line(&format!("{:width$}  {}{tags}", scenario.name, scenario.title)))?;
    }
    write!(text, "\nScenarios: {}. Cells: {cells}.", scenarios.len())?;
    Ok(text)
}

fn scenario_json(cells: &[Cell]) -> Value {
    let scenario = &cells[0].scenario;
    let ids: Vec<_> = cells.iter().map(Cell::id).collect();
    json!({
        "name": scenario.name, "title": scenario.title, "tags": scenario.tags,
        "claims": scenario.claims, "issues": scenario.issues, "cells": ids,
    })
}

fn covering<'a>(claim: &Claim, scenarios: &[&'a Scenario]) -> Vec<&'a str> {
    scenarios
        .iter()
        .filter(|scenario| scenario.claims.contains(&claim.id))
        .map(|scenario| scenario.name.as_str())
        .collect()
}

fn claim_table(claims: &Claims, scenarios: &[&Scenario]) -> Result<String, std::fmt::Error> {
    let width = claims.all.iter().map(|claim| claim.id.len()).max().unwrap_or_default();
    let (mut text, mut covered) = (String::new(), 0);
    for claim in &claims.all {
        let coverage = match (&covering(claim, scenarios)[..], &claim.uncovered) {
            ([], Some(reason)) => format!("not covered: {reason}"),
            ([], None) => "not covered".into(),
            (names, _) => {
                covered += 1;
                names.join(", ")
            }
        };
        let doubt = if claim.unconfirmed { " (unconfirmed)" } else { "" };
        writeln!(text, "{:width$}  {}{doubt}", claim.id, escape::line(&coverage))?;
    }
    write!(text, "\n{covered} of {} claims are covered.", claims.all.len())?;
    Ok(text)
}

fn claim_json(claim: &Claim, scenarios: &[&Scenario]) -> Value {
    json!({
        "id": claim.id, "text": claim.text, "source": claim.source, "dated": claim.dated, "since": claim.since,
        "unconfirmed": claim.unconfirmed, "uncovered": claim.uncovered, "scenarios": covering(claim, scenarios),
    })
}
