//! A real token, taken apart so that a test can change one thing and sign it again.

use der::{
    Decode, Encode, Reader, SliceReader, Tag, Tagged,
    asn1::{AnyRef, ObjectIdentifier},
};
use tenzro_primitives::{Digest, Timestamp};
use tenzro_timestamp::Token;

use crate::authority::Authority;

pub const CONTENT_TYPE: &str = "1.2.840.113549.1.9.3";
pub const MESSAGE_DIGEST: &str = "1.2.840.113549.1.9.4";
pub const ESS_V1: &str = "1.2.840.113549.1.9.16.2.12";
pub const ESS_V2: &str = "1.2.840.113549.1.9.16.2.47";

#[derive(Clone, PartialEq)]
pub struct Node {
    pub tag: Tag,
    pub bytes: Vec<u8>,
    pub children: Vec<Node>,
}

impl Node {
    pub fn leaf(tag: Tag, bytes: &[u8]) -> Self {
        Self {
            tag,
            bytes: bytes.to_vec(),
            children: Vec::new(),
        }
    }

    pub fn branch(tag: Tag, children: Vec<Self>) -> Self {
        Self {
            tag,
            bytes: Vec::new(),
            children,
        }
    }

    pub fn oid(text: &str) -> Self {
        Self::leaf(
            Tag::ObjectIdentifier,
            ObjectIdentifier::new(text).unwrap().as_bytes(),
        )
    }

    pub fn parse(der: &[u8]) -> Self {
        let any = AnyRef::from_der(der).unwrap();
        if !any.tag().is_constructed() {
            return Self::leaf(any.tag(), any.value());
        }
        let mut reader = SliceReader::new(any.value()).unwrap();
        let mut children = Vec::new();
        while !reader.is_finished() {
            children.push(Self::parse(reader.tlv_bytes().unwrap()));
        }
        Self::branch(any.tag(), children)
    }

    pub fn der(&self) -> Vec<u8> {
        let mut value = self.bytes.clone();
        value.extend(self.children.iter().flat_map(Self::der));
        AnyRef::new(self.tag, &value).unwrap().to_der().unwrap()
    }

    pub fn at(&mut self, path: &[usize]) -> &mut Self {
        path.iter()
            .fold(self, |node, &index| &mut node.children[index])
    }
}

pub struct Draft<'a> {
    authority: &'a Authority,
    pub token: Node,
}

impl<'a> Draft<'a> {
    pub fn new(authority: &'a Authority, settings: &str) -> Self {
        let token = Token::parse(&authority.reply(settings)).unwrap();
        Self {
            authority,
            token: Node::parse(token.as_der()),
        }
    }

    pub fn content(&mut self) -> &mut Node {
        self.token.at(&[1, 0, 2])
    }

    pub fn certificates(&mut self) -> &mut Vec<Node> {
        &mut self.token.at(&[1, 0, 3]).children
    }

    pub fn signers(&mut self) -> &mut Vec<Node> {
        &mut self.token.at(&[1, 0, 4]).children
    }

    pub fn signer(&mut self) -> &mut Node {
        &mut self.signers()[0]
    }

    pub fn signature_algorithm(&mut self) -> &mut Node {
        self.signer().at(&[4, 0])
    }

    pub fn attributes(&mut self) -> &mut Vec<Node> {
        &mut self.signer().at(&[3]).children
    }

    pub fn attribute(&mut self, oid: &str) -> &mut Node {
        let mut attributes = self.attributes().iter_mut();
        attributes
            .find(|attribute| attribute.children[0] == Node::oid(oid))
            .unwrap()
    }

    pub fn change_info(&mut self, change: impl FnOnce(&mut Node)) {
        let content = self.content().at(&[1, 0]);
        let mut info = Node::parse(&content.bytes);
        change(&mut info);
        content.bytes = info.der();
    }

    pub fn with_info(mut self, change: impl FnOnce(&mut Node)) -> Vec<u8> {
        self.change_info(change);
        let digest = Digest::of(&self.content().at(&[1, 0]).bytes);
        self.attribute(MESSAGE_DIGEST).at(&[1, 0]).bytes = digest.as_bytes().to_vec();
        self.signed()
    }

    pub fn with_time_text(self, text: &str) -> Vec<u8> {
        self.with_info(|info| info.at(&[4]).bytes = text.into())
    }

    pub fn with_time(self, time: Timestamp) -> Vec<u8> {
        self.with_time_text(&time.to_string().replace(['-', ':', 'T'], ""))
    }

    /// For a certificate that `openssl ts` would refuse to sign with.
    pub fn with_current_certificate(mut self) -> Vec<u8> {
        let der = self.authority.der("signer");
        *self.certificates() = vec![Node::parse(&der)];
        self.attribute(ESS_V2).at(&[1, 0, 0, 0, 0]).bytes = Digest::of(&der).as_bytes().to_vec();
        self.signed()
    }

    pub fn signed(mut self) -> Vec<u8> {
        let attributes = Node::branch(Tag::Set, self.attributes().clone());
        self.authority.write("attributes", &attributes.der());
        let signature = self
            .authority
            .openssl("dgst -sha256 -sign signer.key attributes");
        self.signer().at(&[5]).bytes = signature;
        self.token.der()
    }
}
