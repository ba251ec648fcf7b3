//! The tables and lanes of graph.

use npuprof_core::Profile;
use npuprof_sink::Views;

pub fn add<'a>(_profile: &'a Profile, _views: &mut Views<'a>) {}
