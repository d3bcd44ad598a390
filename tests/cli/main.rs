//! Tests that drive the real binary. They share one executable, since each takes long to link.

mod alerts;
mod backtest;
mod bad_input;
mod cluster;
mod cold_start;
mod commands;
mod data;
mod erasure;
mod event_id_erasure;
mod folder;
mod formats;
mod fuzz;
mod label_timing;
mod limits;
mod live;
mod page;
mod payments;
mod released;
mod resuming;
mod saved;
mod schemas;
mod settings;
mod statuses;
mod support;
mod times;
