//! Where an object store is, and how the node signs in to it.

use std::{collections::BTreeMap, path::Path as FilePath, sync::Arc};

use object_store::{ObjectStore, local::LocalFileSystem, path::Path};
use tenzro_primitives::is_this_machine;
use url::Url;

use crate::ReplicaError;

pub struct Location {
    url: Url,
    /// By the names that `object_store` has for them, in lower case.
    options: BTreeMap<String, String>,
    asks_the_machine: bool,
}

/// One cloud's prefix for options, the sets of them that are credentials, and those in words.
struct Cloud {
    prefix: &'static str,
    credentials: &'static [&'static [&'static str]],
    advice: &'static str,
}

impl Location {
    /// A relative directory starts from `base`. Options come from the environment, then `credentials`, then the URL's query.
    /// With `asks_the_machine`, the cloud's own service on this machine may be asked for credentials.
    pub fn new(
        text: &str,
        base: &FilePath,
        credentials: Vec<(String, String)>,
        asks_the_machine: bool,
    ) -> Result<Self, ReplicaError> {
        let url = match Url::parse(text) {
            Ok(url) => url,
            Err(_) => Url::from_directory_path(std::path::absolute(base.join(text))?)
                .map_err(|()| ReplicaError::Url)?,
        };
        let prefix = cloud_of(&url)?.map_or("", |cloud| cloud.prefix);
        let lower = |(name, value): (String, String)| (name.to_ascii_lowercase(), value);
        let environment = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let mut options: BTreeMap<_, _> = environment
            .chain(credentials)
            .map(lower)
            .filter(|(name, _)| name.starts_with(prefix))
            .collect();
        if let Some(endpoint) = options.remove("aws_endpoint_url") {
            options.insert("aws_endpoint".into(), endpoint);
        }
        for (name, value) in url.query_pairs().into_owned().map(lower) {
            options.insert([prefix, name.trim_start_matches(prefix)].concat(), value);
        }
        Ok(Self {
            url,
            options,
            asks_the_machine,
        })
    }

    pub(crate) fn open(mut self) -> Result<(Arc<dyn ObjectStore>, Path), ReplicaError> {
        let Some(cloud) = cloud_of(&self.url)? else {
            let directory = self.url.to_file_path().map_err(|()| ReplicaError::Url)?;
            tenzro_identity::create_directory_durably(&directory)?;
            return Ok((
                Arc::new(LocalFileSystem::new_with_prefix(directory)?.with_fsync(true)),
                Path::default(),
            ));
        };
        let has_all = |names: &&[&str]| {
            names.iter().all(|name| {
                self.options
                    .get(*name)
                    .is_some_and(|value| !value.is_empty())
            })
        };
        if !self.asks_the_machine && !cloud.credentials.iter().any(has_all) {
            return Err(ReplicaError::NoCredentials(cloud.advice));
        }

        let endpoint = self
            .options
            .get(&format!("{}endpoint", cloud.prefix))
            .and_then(|text| Url::parse(text).ok());
        if let Some(endpoint) = endpoint {
            // Every object is encrypted and authenticated before it leaves.
            self.options.insert(
                "allow_http".into(),
                (endpoint.scheme() == "http").to_string(),
            );
            if endpoint.host_str().is_some_and(is_this_machine) {
                // Naming a proxy is the library's only way to ignore those of the environment.
                self.options.extend([
                    ("proxy_url".into(), endpoint.to_string()),
                    ("proxy_excludes".into(), "*,0.0.0.0/0,::/0".into()),
                ]);
            }
        }
        self.url.set_query(None);
        let (objects, prefix) = object_store::parse_url_opts(&self.url, self.options)?;
        Ok((objects.into(), prefix))
    }
}

/// `None` for a directory.
fn cloud_of(url: &Url) -> Result<Option<Cloud>, ReplicaError> {
    Ok(Some(match url.scheme() {
        "file" => return Ok(None),
        "s3" => Cloud {
            prefix: "aws_",
            credentials: &[&["aws_access_key_id", "aws_secret_access_key"]],
            advice: "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
        },
        "gs" => Cloud {
            prefix: "google_",
            credentials: &[
                &["google_service_account"],
                &["google_service_account_key"],
                &["google_application_credentials"],
            ],
            advice: "GOOGLE_SERVICE_ACCOUNT, the path of a service account's key",
        },
        "az" => Cloud {
            prefix: "azure_",
            credentials: &[
                &["azure_storage_account_key"],
                &["azure_storage_sas_key"],
                &["azure_client_id", "azure_client_secret", "azure_tenant_id"],
            ],
            advice: "AZURE_STORAGE_ACCOUNT_NAME with AZURE_STORAGE_ACCOUNT_KEY",
        },
        _ => return Err(ReplicaError::Url),
    }))
}
