#!/bin/sh
# Runs before the node, each time that its pod starts.
#
# A node's keys are made on its volume, and come back only from its replica. So a pod whose volume is lost
# never begins its old history again, which would fork it.
set -eu
umask 077
data=$TENZRO_DATA_DIR

# Kubernetes lets the pod's group read secrets and volumes, and the node refuses such a secret.
make_secrets_private() {
    for file in /etc/tenzro-secret/*; do
        [ ! -f "$file" ] || install -m 600 "$file" /run/tenzro/
    done
    [ ! -d "$data" ] || chmod -R go-rwx "$data"
}

restore() {
    if [ "$MACHINE_CREDENTIALS" = true ]; then
        set -- --machine-credentials
    elif [ -f /run/tenzro/replica.credentials ]; then
        set -- --credentials /run/tenzro/replica.credentials
    fi
    tenzro db restore --data-dir "$data.new" --from "$REPLICA" --key /run/tenzro/replica.key --label "$POD" --if-any "$@"
}

# The directory gets its name last, so a run that is cut short is done again.
make_data_directory() {
    rm -rf "$data.new"
    [ -z "$REPLICA" ] || restore
    [ -d "$data.new/keys" ] || tenzro init --data-dir "$data.new" --root "$ROOT" ${POOL:+--join}
    sync
    mv "$data.new" "$data"
}

wait_for_genesis() {
    echo "Waiting for the ConfigMap with the genesis. This member's public keys are in $data/member.json."
    until [ -s /etc/tenzro-genesis/genesis.json ]; do sleep 1; done
    cp /etc/tenzro-genesis/genesis.json "$data/genesis.new"
    sync
    mv "$data/genesis.new" "$data/genesis.json"
}

make_secrets_private
[ -d "$data" ] || make_data_directory
[ -f "$data/genesis.json" ] || wait_for_genesis
