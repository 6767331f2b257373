//! Which hosts are this very machine.

use std::net::IpAddr;

/// Takes a URL's host. What is meant for such a one must not go to a proxy, which would take it for its own.
pub fn is_this_machine(host: &str) -> bool {
    let host = host.trim_matches(['[', ']']).trim_end_matches('.');
    match host.parse::<IpAddr>().map(|address| address.to_canonical()) {
        Ok(address) => address.is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_loopback_is_this_machine() {
        let own = [
            "localhost",
            "localhost.",
            "app.localhost",
            "127.0.0.9",
            "0.0.0.0",
            "[::1]",
            "[::ffff:7f00:1]",
        ];
        assert_eq!(own.map(is_this_machine), [true; 7]);
        assert_eq!(
            ["localhost.example", "10.0.0.1"].map(is_this_machine),
            [false; 2]
        );
    }
}
