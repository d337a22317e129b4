//! Tests of the command from outside, a module per topic. They use the fake agent and no network.
#![cfg(target_os = "linux")]

mod guards;
mod guides;
mod history;
mod home;
mod pages;
mod processes;
mod releases;
mod samples;

mod action;
mod agents;
mod attachments;
mod audit;
mod bad_input;
mod bisect;
mod browsing;
mod cache_limit;
mod changes;
mod check;
mod container;
mod controls;
mod core_suite;
mod diff;
mod doctor;
mod evidence;
mod explore;
mod export;
mod false_passes;
mod faults;
mod interruption;
mod isolation;
mod keyboard;
mod late_names;
mod limits;
mod manual;
mod new;
mod old_releases;
mod out_folder;
mod report;
mod resume;
mod sdk;
mod selection;
mod steps;
mod tool_search;
mod verdicts;
