//! A root registers and revokes its devices.

use tenzro_primitives::{Did, IdentityLevel};

use super::{Context, Overlay, TransactionError};
use crate::{
    DeviceRequest,
    state::{Device, State, keys},
};

pub(super) fn register(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    owner: Did,
    request: &DeviceRequest,
) -> Result<(), TransactionError> {
    let claim = &request.device;
    let device = request.device.key.did();
    if claim.owner != owner
        || !claim
            .key
            .has_signed(&context.chain.statement(claim), &request.signature)
    {
        return Err(TransactionError::DeviceConsent);
    } else if state.get(keys::Device { device })?.is_some() {
        return Err(TransactionError::DeviceRegistered(device));
    }
    // Only validators can vouch that a key is in a TPM, and they do so by enrolling it as a node's.
    let identity = match state.enrolment_of(&claim.key)? {
        Some(node) => node.identity,
        None if claim.in_hardware => IdentityLevel::Declared,
        None => IdentityLevel::Software,
    };
    state.put(
        keys::Device { device },
        Device {
            key: claim.key.clone(),
            owner,
            identity,
            registered: context.moment(),
            revoked: None,
        },
    );
    Ok(())
}

pub(super) fn revoke(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    owner: Did,
    device: Did,
) -> Result<(), TransactionError> {
    let record = state
        .get(keys::Device { device })?
        .filter(|record| record.owner == owner && record.revoked.is_none())
        .ok_or(TransactionError::NoDeviceToRevoke)?;
    state.put(
        keys::Device { device },
        Device {
            revoked: Some(context.moment()),
            ..record
        },
    );
    Ok(())
}
