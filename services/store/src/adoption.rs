//! One member of a pool takes over the entries of another that is gone for good.

use parity_scale_codec::Encode;
use tenzro_audit::SignedEntry;
use tenzro_primitives::Did;

use crate::{Mark, Store, StoreError, Tally, column::Column, database::decode};

const ADOPTED_KEY: &[u8] = b"adopted/";
/// No key of these is in two members' stores with different values.
const COPIED: [Column; 8] = [
    Column::Entries,
    Column::Hashes,
    Column::ChainHashes,
    Column::Receipts,
    Column::Openings,
    Column::Payloads,
    Column::Timeline,
    Column::Lines,
];

impl Store {
    /// `gone` is the store of `member`, whose packages are in this node's directory already. It can be repeated.
    pub fn adopt(&self, member: Did, gone: &Self) -> Result<(), StoreError> {
        if self.has_adopted(member)? {
            return Ok(());
        }
        COPIED
            .into_iter()
            .try_for_each(|column| self.copy_column(gone, column))?;

        for row in gone.database.raw_rows(Column::Marks)? {
            gone.log
                .marked(decode(Column::Marks, &row?.0)?)?
                .map_or(Ok(()), |signed| self.adopt_mark(&signed))?;
        }
        let mut batch = self.database.batch();
        for row in gone.database.scan::<Tally>(Column::Tallies, &[], &[])? {
            let (minute, mut tally) = row?;
            tally += self
                .database
                .get(Column::Tallies, &minute)?
                .unwrap_or_default();
            batch.put(Column::Tallies, &minute, &tally)?;
        }
        for row in gone.packages.all()? {
            let (tenant, listed) = row?;
            if let Some(fingerprint) = gone.fingerprints.get(&listed.id)? {
                self.fingerprints.put(&listed.id, fingerprint)?;
            }
            self.packages
                .put(tenant, &listed, gone.packages.has_gaps(&listed)?)?;
        }
        batch.put(Column::Meta, &adopted_key(member), &())?;
        batch.sync()
    }

    pub(crate) fn has_adopted(&self, member: Did) -> Result<bool, StoreError> {
        Ok(self
            .database
            .get::<()>(Column::Meta, &adopted_key(member))?
            .is_some())
    }

    /// Approvals are left behind: the member may have used one in its last second, which its replica lacks.
    pub(crate) fn adopt_mark(&self, signed: &SignedEntry) -> Result<(), StoreError> {
        let Some(
            mark @ (Mark::Pruned(_) | Mark::Lost(_) | Mark::LegalHold(_) | Mark::PolicyText(..)),
        ) = Mark::of(signed)
        else {
            return Ok(());
        };
        if self
            .log
            .marked(mark)?
            .is_some_and(|known| known.entry.time > signed.entry.time)
        {
            return Ok(());
        }
        let mut batch = self.database.batch();
        batch.put(
            Column::Marks,
            &mark.encode(),
            &(signed.entry.session.id(), signed.entry.seq),
        )?;
        batch.write_unsynced()
    }
}

fn adopted_key(member: Did) -> Vec<u8> {
    [ADOPTED_KEY, &member.encode()].concat()
}
