//! What follows for a collective from its name and its group.

use npuprof_model::{Collective, ParallelGroup, Strings};

/// A collective with what its name tells.
pub fn name_collective(strings: &Strings, name: &str) -> Collective {
    let op_type = Collective::type_in(name);
    Collective {
        name: strings.intern(name),
        op_type: Some(strings.intern(op_type)),
        is_point_to_point: Collective::name_is_point_to_point(op_type),
        ..Collective::default()
    }
}

/// The last three digits of its group's hash, which a collective has in its name: `612` in `hcom_allReduce__612_4_1`.
pub fn group_digits(name: &str) -> Option<&str> {
    name[Collective::type_in(name).len()..].split('_').nth(1)
}

/// Sets a collective's group from what an export calls it: its name, its hash, or a number that only this rank uses.
///
/// A rank's own number means nothing to other ranks, so the [digits in the name](group_digits) then stand for the hash.
pub fn set_group(collective: &mut Collective, strings: &Strings, called: &str) {
    let digits = group_digits(&strings[collective.name]);
    let called = called.trim().trim_end_matches(" Aicpu");
    if crate::recorded(called).is_some_and(|called| called.parse::<u64>().is_err()) {
        collective.group_name = Some(strings.intern(called));
        collective.group = Some(strings.intern(&ParallelGroup::key_of(called)));
    } else if called.len() > 3 {
        collective.group = Some(strings.intern(called));
    } else {
        collective.group = digits.filter(|digits| !digits.is_empty()).map(|digits| strings.intern(digits));
    }
}
