//! Groth16 on BN254. Coordinates are big-endian; G1 is `x, y`, and G2 is `x.c1, x.c0, y.c1, y.c0`.

use ark_bn254::{Bn254, Fq, Fq2, Fr, G1Affine, G1Projective, G2Affine};
use ark_ec::{
    AffineRepr, CurveGroup,
    pairing::Pairing,
    short_weierstrass::{Affine, SWCurveConfig},
};
use ark_ff::{BigInteger, PrimeField, Zero};
use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_primitives::Digest;

use crate::{FinalityError, tagged};

/// A in G1, B in G2, and C in G1.
pub(crate) const PROOF_BYTES: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct VerifyingKey {
    alpha_g1: Point<64>,
    beta_g2: Point<128>,
    gamma_g2: Point<128>,
    delta_g2: Point<128>,
    /// One more than there are public inputs.
    ic: [Point<64>; 6],
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
struct Point<const BYTES: usize>(#[serde(with = "const_hex::serde::no_prefix")] [u8; BYTES]);

impl VerifyingKey {
    pub(crate) fn validate(&self) -> Result<(), FinalityError> {
        self.ic
            .iter()
            .chain([&self.alpha_g1])
            .try_for_each(|point| g1(&point.0).map(drop))?;
        [&self.beta_g2, &self.gamma_g2, &self.delta_g2]
            .into_iter()
            .try_for_each(|point| g2(&point.0).map(drop))
    }

    pub(crate) fn verify(
        &self,
        proof: &[u8; PROOF_BYTES],
        inputs: [Fr; 5],
    ) -> Result<(), FinalityError> {
        let a = g1(&proof[..64])?;
        let b = g2(&proof[64..192])?;
        let c = g1(&proof[192..])?;
        let mut public = G1Projective::from(g1(&self.ic[0].0)?);
        for (point, input) in self.ic[1..].iter().zip(inputs) {
            public += g1(&point.0)? * input;
        }
        let product = Bn254::final_exponentiation(Bn254::multi_miller_loop(
            [-a, g1(&self.alpha_g1.0)?, public.into_affine(), c],
            [
                b,
                g2(&self.beta_g2.0)?,
                g2(&self.gamma_g2.0)?,
                g2(&self.delta_g2.0)?,
            ],
        ));
        // The library writes the target group additively.
        product
            .filter(Zero::is_zero)
            .map(drop)
            .ok_or(FinalityError::Unproven)
    }

    pub(crate) fn digest(&self) -> Digest {
        let inputs = self.ic.iter().rev().fold(Digest::ZERO, |rest, point| {
            tagged(
                "risc0_groth16.VerifyingKey.IC",
                &[Digest::of(&point.0), rest],
                &[],
            )
        });
        let [beta, gamma, delta] =
            [&self.beta_g2, &self.gamma_g2, &self.delta_g2].map(|point| Digest::of(&point.0));
        tagged(
            "risc0_groth16.VerifyingKey",
            &[Digest::of(&self.alpha_g1.0), beta, gamma, delta, inputs],
            &[],
        )
    }
}

/// The element of these big-endian bytes, unless they are a second name for it.
pub(crate) fn canonical<F: PrimeField>(bytes: &[u8]) -> Option<F> {
    Some(F::from_be_bytes_mod_order(bytes))
        .filter(|element| element.into_bigint().to_bytes_be() == bytes)
}

fn coordinate(bytes: &[u8], index: usize) -> Result<Fq, FinalityError> {
    bytes
        .chunks(32)
        .nth(index)
        .and_then(canonical)
        .ok_or(FinalityError::Point)
}

fn g1(bytes: &[u8]) -> Result<G1Affine, FinalityError> {
    in_group(Affine::new_unchecked(
        coordinate(bytes, 0)?,
        coordinate(bytes, 1)?,
    ))
}

fn g2(bytes: &[u8]) -> Result<G2Affine, FinalityError> {
    let part = |index| coordinate(bytes, index);
    in_group(Affine::new_unchecked(
        Fq2::new(part(1)?, part(0)?),
        Fq2::new(part(3)?, part(2)?),
    ))
}

fn in_group<C: SWCurveConfig>(point: Affine<C>) -> Result<Affine<C>, FinalityError> {
    (!point.is_zero() && point.is_on_curve() && point.is_in_correct_subgroup_assuming_on_curve())
        .then_some(point)
        .ok_or(FinalityError::Point)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes_of(coordinates: &[Fq]) -> Vec<u8> {
        coordinates
            .iter()
            .flat_map(|part| part.into_bigint().to_bytes_be())
            .collect()
    }

    #[test]
    fn only_the_one_name_of_a_point_of_the_group_is_read() {
        let generator = bytes_of(&[Fq::from(1), Fq::from(2)]);
        assert_eq!(g1(&generator), Ok(G1Affine::generator()));
        let mut one_again = Fq::MODULUS;
        one_again.add_with_carry(&1_u64.into());
        for refused in [
            [one_again.to_bytes_be(), generator[32..].into()].concat(),
            bytes_of(&[Fq::from(1), Fq::from(3)]),
            vec![0; 64],
        ] {
            assert_eq!(g1(&refused), Err(FinalityError::Point));
        }

        let read =
            |point: G2Affine| g2(&bytes_of(&[point.x.c1, point.x.c0, point.y.c1, point.y.c0]));
        let on_the_curve = (1..)
            .find_map(|x: u64| G2Affine::get_point_from_x_unchecked(Fq2::from(x), true))
            .unwrap();
        assert_eq!(read(on_the_curve), Err(FinalityError::Point));
        assert!(read(on_the_curve.clear_cofactor()).is_ok());
    }
}
