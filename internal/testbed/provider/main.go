// Provider is the OpenTofu provider example.com/pinion/probe, whose cloud is a folder that tests can inspect, edit
// and make fail.
//
//	resource "probe_object" "a" {
//	  dir        = "/some/folder" # the cloud; a change replaces
//	  name       = "a"            # a change replaces
//	  generation = "1"            # optional; a change replaces
//	  value      = "x"            # optional; updated in place
//	  secret     = "y"            # optional and sensitive; the cloud keeps only its SHA-256
//	}
//
// An object is the JSON file <dir>/objects/<id>, and is imported by that path. Each write appends the line
// "<create|update|delete> <name> <id>" to <dir>/journal; so does the delete of an object that is gone already.
//
// Files in <dir> inject faults, where <when> is before or after, and <op> is read, create, update or delete:
//
//	hold-<when>-<op>-<name>     The call waits until this file is removed, for two minutes at most. It fails
//	                            if OpenTofu cancels it, unless the file holds the word "stubborn".
//	reached-<when>-<op>-<name>  Written when the wait begins: OpenTofu's process id, a space, the provider's.
//	fail-<when>-<op>-<name>     The call fails, after any wait.
//
// A create that fails after its effect leaves a tainted object in state, and such a delete leaves the old one.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

func main() {
	// A held call must be able to finish after OpenTofu, which reads this program's output, has been killed.
	signal.Ignore(syscall.SIGPIPE)
	go endAfter(os.Getppid())
	options := providerserver.ServeOpts{Address: "example.com/pinion/probe"}
	if err := providerserver.Serve(context.Background(), func() provider.Provider { return probe{} }, options); err != nil {
		log.Fatal(err)
	}
}

// orphanLife outlasts a held call, and any test's wait for Pinion to end the provider.
const orphanLife = 10 * time.Minute

// endAfter ends a provider that a killed OpenTofu has left behind.
func endAfter(parent int) {
	for parent != 1 && os.Getppid() == parent {
		time.Sleep(time.Second)
	}
	time.Sleep(orphanLife)
	os.Exit(1)
}

type probe struct{}

func (probe) Metadata(_ context.Context, _ provider.MetadataRequest, response *provider.MetadataResponse) {
	response.TypeName = "probe"
}

func (probe) Schema(context.Context, provider.SchemaRequest, *provider.SchemaResponse) {}

func (probe) Configure(context.Context, provider.ConfigureRequest, *provider.ConfigureResponse) {}

func (probe) DataSources(context.Context) []func() datasource.DataSource { return nil }

func (probe) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return objectResource{} }}
}
