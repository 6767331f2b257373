//! The rights that init needs, and those that the program is left with.

use anyhow::{Context, Result};
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    path_beneath_rules,
};
use rustix::{
    io::Errno,
    thread::{
        CapabilitySet, capabilities, clear_ambient_capability_set,
        configure_capability_in_ambient_set, remove_capability_from_bounding_set, set_capabilities,
        set_no_new_privs,
    },
};

use crate::narrowing::Reach;

const OF_INIT: CapabilitySet = CapabilitySet::SYS_ADMIN.union(CapabilitySet::SETPCAP);
/// What a program that runs as root keeps: its say over files, users and ports. None of these gets under a mount.
const OF_ROOT: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::NET_BIND_SERVICE)
    .union(CapabilitySet::SETFCAP)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID);
/// The first that can keep a program from cutting a file short.
const LEAST_LANDLOCK: ABI = ABI::V3;
/// The first that can keep it from a socket's file, such as Docker's.
const BEST_LANDLOCK: ABI = ABI::V9;

pub(super) fn may_mount() -> Result<bool> {
    Ok(capabilities(None)?.effective.contains(OF_INIT))
}

/// Unless it runs as root, a new program gets only the ambient capabilities.
pub(super) fn hand_on_to_init() -> Result<()> {
    set_inheritable(OF_INIT)?;
    for capability in OF_INIT {
        configure_capability_in_ambient_set(capability, true)?;
    }
    Ok(())
}

/// For this thread, and for all that it starts.
pub(super) fn give_up(reach: Option<&Reach>) -> Result<()> {
    let every = (0..u64::BITS).map(|bit| CapabilitySet::from_bits_retain(1 << bit));
    for capability in every.filter(|capability| !OF_ROOT.contains(*capability)) {
        match remove_capability_from_bounding_set(capability) {
            // The kernel knows no more of them.
            Err(Errno::INVAL) => break,
            removed => removed?,
        }
    }
    clear_ambient_capability_set()?;
    set_inheritable(CapabilitySet::empty())?;
    set_no_new_privs(true)?;
    reach
        .map_or(Ok(()), keep_within)
        .context("\"read\" and \"write\" need Landlock as of Linux 6.2")
}

fn keep_within(reach: &Reach) -> Result<()> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(LEAST_LANDLOCK))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(BEST_LANDLOCK))?
        .create()?
        .add_rules(path_beneath_rules(
            &reach.read,
            AccessFs::from_read(LEAST_LANDLOCK),
        ))?
        .add_rules(path_beneath_rules(
            &reach.write,
            AccessFs::from_all(BEST_LANDLOCK),
        ))?
        .set_compatibility(CompatLevel::HardRequirement)
        .restrict_self()?;
    Ok(())
}

fn set_inheritable(inheritable: CapabilitySet) -> Result<()> {
    let mut sets = capabilities(None)?;
    sets.inheritable = inheritable;
    Ok(set_capabilities(None, sets)?)
}
