package registry_test

import (
	"strings"
	"testing"
)

func withServerless(block string) files {
	return withRows("namespace: app, " + strings.Replace(placed, "terraform", "serverless", 1)).
		With(files{"targets/app/target.yaml": "serverless: {" + block + "}", "w.js": ""})
}

func TestTheNameOfASecretOfCloudRunIsNoSecret(t *testing.T) {
	template := func(text string) files {
		return withServerless(`cloud_run: {service: api, project: shop, region: europe-west1, image: "r.example.com/api@sha256:` + strings.Repeat("ab", 32) + `", spec: {template: {` + text + `}}}`)
	}
	variable := func(source string) files {
		return template("containers: [{env: [{name: DB, valueSource: {" + source + "}}]}]")
	}
	read(t, variable("secretKeyRef: {secret: dbpassword, version: 1}"))
	read(t, variable("secret_key_ref: {secret: dbpassword, version: 1}"))
	read(t, template("volumes: [{name: db, secret: {secret: dbpassword}}]"))

	const looks = "targets/app/target.yaml:1: This value looks like "
	refused(t, variable("secretKeyRef: {secret: ghp_"+strings.Repeat("S3cr3t", 6)+", version: 1}"), looks+"a GitHub token.")
	refused(t, template("labels: {secret: dbpassword}"), looks+"a credential.")
}

func TestAWorkerGetsNoSecretThatEndsWithTheAttempt(t *testing.T) {
	const minted = "{vault: aws/creds/deploy, field: access_key}"
	for _, credential := range []string{minted, "{write: " + minted + "}", "{read: " + minted + "}"} {
		refused(t, withServerless("workers: {name: w, account: a, script: w.js, compatibility_date: 2026-01-01, secrets: {KEY: "+credential+"}}"),
			"targets/app/target.yaml:1: KEY would be issued by Vault")
	}
}
