#!/bin/sh
# Gives one pool its policy and its AppRole, and prints a new login for it as an environment file.
# It needs VAULT_ADDR, and an administrator's VAULT_TOKEN.
set -eu

case ${1:-} in plan | apply) ;; *)
	echo "Name the pool: enrol.sh plan, or enrol.sh apply" >&2
	exit 64
esac
name=pinion-$1

{
	engines=$(vault secrets list) logins=$(vault auth list)
	echo "$engines" | grep -q '^kv/ ' || vault secrets enable -path=kv kv-v2
	echo "$logins" | grep -q '^approle/ ' || vault auth enable approle
	vault policy write "$name" "$(dirname "$0")/$1.hcl"
	vault write "auth/approle/role/$name" token_policies="$name" token_ttl=1h
} >&2
role=$(vault read -field=role_id "auth/approle/role/$name/role-id")
secret=$(vault write -f -field=secret_id "auth/approle/role/$name/secret-id")
printf 'VAULT_ROLE_ID=%s\nVAULT_SECRET_ID=%s\n' "$role" "$secret"
