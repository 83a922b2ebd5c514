package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

type objectResource struct{}

type model struct {
	ID         types.String `tfsdk:"id"`
	Dir        string       `tfsdk:"dir"`
	Name       string       `tfsdk:"name"`
	Generation *string      `tfsdk:"generation"`
	Value      *string      `tfsdk:"value"`
	Secret     *string      `tfsdk:"secret"`
}

func (m *model) object() object {
	o := object{ID: m.ID.ValueString(), Name: m.Name, Generation: m.Generation, Value: m.Value}
	if m.Secret != nil {
		o.SecretSHA256 = fmt.Sprintf("%x", sha256.Sum256([]byte(*m.Secret)))
	}
	return o
}

func (objectResource) Metadata(_ context.Context, _ resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = "probe_object"
}

func (objectResource) Schema(_ context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	replaces := []planmodifier.String{stringplanmodifier.RequiresReplace()}
	kept := []planmodifier.String{stringplanmodifier.UseStateForUnknown()}
	response.Schema.Attributes = map[string]schema.Attribute{
		"id":         schema.StringAttribute{Computed: true, PlanModifiers: kept},
		"dir":        schema.StringAttribute{Required: true, PlanModifiers: replaces},
		"name":       schema.StringAttribute{Required: true, PlanModifiers: replaces},
		"generation": schema.StringAttribute{Optional: true, PlanModifiers: replaces},
		"value":      schema.StringAttribute{Optional: true},
		"secret":     schema.StringAttribute{Optional: true, Sensitive: true},
	}
}

func (objectResource) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	var m model
	if response.Diagnostics = request.Plan.Get(ctx, &m); !response.Diagnostics.HasError() {
		m.ID = types.StringValue(strings.ToLower(rand.Text()[:16]))
		response.Diagnostics = m.write(ctx, opCreate, &response.State)
	}
}

func (objectResource) Update(ctx context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	var m model
	if response.Diagnostics = request.Plan.Get(ctx, &m); !response.Diagnostics.HasError() {
		response.Diagnostics = m.write(ctx, opUpdate, &response.State)
	}
}

func (objectResource) Delete(ctx context.Context, request resource.DeleteRequest, response *resource.DeleteResponse) {
	var m model
	if response.Diagnostics = request.State.Get(ctx, &m); !response.Diagnostics.HasError() {
		response.Diagnostics = m.perform(ctx, opDelete, func(c cloud) error { return c.remove(m.object()) })
	}
}

func (objectResource) Read(ctx context.Context, request resource.ReadRequest, response *resource.ReadResponse) {
	var m model
	if response.Diagnostics = request.State.Get(ctx, &m); response.Diagnostics.HasError() {
		return
	}
	response.Diagnostics = m.perform(ctx, opRead, func(c cloud) error {
		found, err := c.load(m.ID.ValueString())
		if errors.Is(err, fs.ErrNotExist) {
			response.State.RemoveResource(ctx)
			return nil
		}
		if err != nil {
			return err
		}
		m.Value, m.Generation = found.Value, found.Generation
		return m.save(ctx, &response.State)
	})
}

func (objectResource) ImportState(ctx context.Context, request resource.ImportStateRequest, response *resource.ImportStateResponse) {
	dir, id := filepath.Dir(filepath.Dir(request.ID)), filepath.Base(request.ID)
	found, err := cloud(dir).load(id)
	if err != nil {
		response.Diagnostics.AddError("Cannot import: name an object as <dir>/objects/<id>", err.Error())
		return
	}
	m := model{ID: types.StringValue(id), Dir: dir, Name: found.Name, Generation: found.Generation, Value: found.Value}
	response.Diagnostics = response.State.Set(ctx, &m)
}

func (m *model) write(ctx context.Context, op operation, state *tfsdk.State) diag.Diagnostics {
	return m.perform(ctx, op, func(c cloud) error {
		if err := c.store(op, m.object()); err != nil {
			return err
		}
		return m.save(ctx, state)
	})
}

func (m *model) save(ctx context.Context, state *tfsdk.State) error {
	if problems := state.Set(ctx, m); problems.HasError() {
		return fmt.Errorf("record the object in state: %v", problems)
	}
	return nil
}

func (m *model) perform(ctx context.Context, op operation, effect func(cloud) error) (problems diag.Diagnostics) {
	c := cloud(m.Dir)
	if err := c.perform(ctx, op, m.Name, func() error { return effect(c) }); err != nil {
		problems.AddError(fmt.Sprintf("Cannot %s %s", op, m.Name), err.Error())
	}
	return problems
}
