#!/bin/sh
# Makes the two roles that give one environment its OIDC tokens, and prints their entries for the worker's settings.
# It needs VAULT_ADDR, and an administrator's VAULT_TOKEN.
set -eu

case $#:${1:-}:${2:-} in 2::* | 2:*: | *[!A-Za-z0-9._:-]* | *:*:*:* | [!2]*)
	echo "Name a project and an environment, as in: oidc.sh shop prod" >&2
	exit 64
esac

vault write identity/oidc/key/pinion allowed_client_ids='*' >&2
for access in read write; do
	role=pinion-$access-$1-$2 audience=pinion:$1:$2:$access
	# The project a-b with the environment c would take the role of the project a with b-c.
	taken=$(vault read -field=client_id "identity/oidc/role/$role" 2>/dev/null || true)
	if [ "${taken:-$audience}" != "$audience" ]; then
		echo "The role $role already exists, with the audience $taken. Create the role for $audience by hand, under another name." >&2
		exit 1
	fi
	vault write "identity/oidc/role/$role" key=pinion ttl=1h client_id="$audience" \
		template="{\"project\": \"$1\", \"environment\": \"$2\", \"access\": \"$access\"}" >&2
done
echo "PINION_MINT_READ=$1/$2=identity/oidc/token/pinion-read-$1-$2"
echo "PINION_MINT_WRITE=$1/$2=identity/oidc/token/pinion-write-$1-$2"
