//! The golden node. With its keys a target signs what the fuzzer made, which no mutation could.

use std::{fs, path::Path, sync::LazyLock};

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair},
};
use parity_scale_codec::Decode;
use serde_json::Value;
use tenzro_genesis::{Anchor, Genesis};
use tenzro_primitives::{ChainIdentity, MachineKey, MachineSignature};
use tenzro_runtime::Block;

pub static GENESIS: LazyLock<Genesis> =
    LazyLock::new(|| Genesis::from_json(&text("data/genesis.json")).unwrap());
pub static ANCHOR: LazyLock<Anchor> = LazyLock::new(|| GENESIS.anchor());
pub static CHAIN: LazyLock<ChainIdentity> = LazyLock::new(|| ANCHOR.chain());

pub struct Machine(EcdsaKeyPair);

pub fn tests() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests"))
}

pub fn text(name: &str) -> String {
    fs::read_to_string(tests().join("golden/1").join(name)).unwrap()
}

pub fn json(name: &str) -> Value {
    serde_json::from_str(&text(name)).unwrap()
}

pub fn blocks() -> Vec<Block> {
    text("database.txt")
        .lines()
        .filter_map(|row| row.strip_prefix("blocks ")?.split_once(' '))
        .map(|(_, value)| Block::decode(&mut &*const_hex::decode(value).unwrap()).unwrap())
        .collect()
}

/// That of the first key file whose name begins so.
pub fn secret(beginning: &str) -> Vec<u8> {
    let name = fs::read_dir(tests().join("golden/1/data/keys"))
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap())
        .filter(|name| name.starts_with(beginning))
        .min()
        .unwrap();
    let file = json(&format!("data/keys/{name}"));
    const_hex::decode(file["secret"].as_str().unwrap()).unwrap()
}

impl Machine {
    pub fn load(name: &str) -> Self {
        Self(EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &secret(name)).unwrap())
    }

    pub fn point(&self) -> [u8; 65] {
        self.0.public_key().as_ref().try_into().unwrap()
    }

    pub fn key(&self) -> MachineKey {
        MachineKey::P256(self.point())
    }

    pub fn sign(&self, message: &[u8]) -> MachineSignature {
        let signature = self.0.sign(&SystemRandom::new(), message).unwrap();
        MachineSignature(signature.as_ref().try_into().unwrap())
    }
}
