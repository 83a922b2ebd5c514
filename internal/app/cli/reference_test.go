package cli

import (
	"cmp"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pinion/internal/app/client"
	"pinion/internal/testbed/generated"
)

// definition gets a program's commands without running one. Cobra gives every program the global flags, and hands
// the command to the function that completes a flag's value.
func definition(t *testing.T, program func() int) (root *cobra.Command) {
	t.Helper()
	args, global := os.Args, pflag.CommandLine
	defer func() { os.Args, pflag.CommandLine = args, global }()
	os.Args, pflag.CommandLine = []string{"pinion", cobra.ShellCompRequestCmd, "--probe", ""}, pflag.NewFlagSet("", pflag.ContinueOnError)
	pflag.String("probe", "", "")
	pflag.Lookup("probe").Hidden = true
	var holder cobra.Command
	holder.Flags().AddFlagSet(pflag.CommandLine)
	err := holder.RegisterFlagCompletionFunc("probe", func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		root = cmd.Root()
		root.SetOut(io.Discard)
		root.SetErr(io.Discard)
		return nil, cobra.ShellCompDirectiveDefault
	})
	if status := program(); err != nil || root == nil {
		t.Fatalf("the program did not show its commands: status %d, %v", status, err)
	}
	return root
}

var (
	statedDefault = regexp.MustCompile(` \(default: (.*)\)$`)
	literal       = regexp.MustCompile(`--[a-z][a-z-]*|\b[A-Z]+(_[A-Z]+)+\b|\bpinion\.yaml|\S+://|\B/[a-z]+|\w+@\w+|\blocalhost:\d+`)
	zeroUnits     = strings.NewReplacer("h0m0s", "h", "m0s", "m")
)

// marked puts flags, variables and addresses in code spans.
func marked(help string) string { return literal.ReplaceAllString(help, "`$0`") }

func sentence(help string) string {
	help = marked(help)
	return strings.ToUpper(help[:1]) + strings.TrimSuffix(help[1:], ".") + "."
}

func flagRow(f *pflag.Flag) string {
	placeholder, help := pflag.UnquoteUsage(f)
	call, byDefault := "`--"+f.Name+"`", ""
	if f.Value.Type() != "bool" {
		placeholder = cmp.Or(map[string]string{"string": f.Name, "int": "n", "uint": "n"}[placeholder], placeholder)
		call = "`--" + f.Name + " " + strings.ToUpper(strings.ReplaceAll(placeholder, " ", "-")) + "`"
	}
	if f.Shorthand != "" {
		call += ", `-" + f.Shorthand + "`"
	}
	if stated := statedDefault.FindStringSubmatch(help); stated != nil {
		help, byDefault = strings.TrimSuffix(help, stated[0]), marked(stated[1])
	} else if !slices.Contains([]string{"", "false", "[]", "0", "0s"}, f.DefValue) {
		byDefault = "`" + zeroUnits.Replace(f.DefValue) + "`"
	}
	if _, repeatable := f.Value.(pflag.SliceValue); repeatable {
		call += " (repeatable)"
	}
	return generated.Row(call, byDefault, sentence(help))
}

func flagRows(flags *pflag.FlagSet) (rows []string) {
	flags.VisitAll(func(f *pflag.Flag) {
		if !f.Hidden && f.Annotations[cobra.FlagSetByCobraAnnotation] == nil {
			rows = append(rows, flagRow(f))
		}
	})
	return rows
}

func flagTable(rows []string) string { return generated.Table(rows, "Flag", "Default", "Meaning") }

// flagGroup is flags that many commands share, which the page lists once.
type flagGroup struct {
	name generated.Name
	rows []string
}

func flagGroups(starterRoot *cobra.Command) []flagGroup {
	temporal, work := pflag.NewFlagSet("", pflag.ContinueOnError), pflag.NewFlagSet("", pflag.ContinueOnError)
	temporalFlags(temporal, new(client.Settings))
	new(workFlags).add(work)
	reach := flagRows(new(starter).reach(new(cobra.Command), false).Flags())
	local := new(starter).reach(new(cobra.Command), true).Flags().Lookup("local")
	return []flagGroup{
		{"global flags", flagRows(starterRoot.PersistentFlags())},
		{"scope flags", slices.DeleteFunc(reach, func(row string) bool { return slices.Contains(flagRows(temporal), row) })},
		{"Temporal flags", flagRows(temporal)},
		{"local mode", []string{flagRow(local)}},
		{"worker flags", flagRows(work)},
	}
}

func commandPart(page generated.Page, cmd *cobra.Command, groups []flagGroup) string {
	rows, shared := flagRows(cmd.LocalFlags()), []string{}
	all := slices.Concat(rows, flagRows(cmd.InheritedFlags()))
	for _, group := range groups {
		if !slices.ContainsFunc(group.rows, func(row string) bool { return !slices.Contains(all, row) }) {
			rows = slices.DeleteFunc(rows, func(row string) bool { return slices.Contains(group.rows, row) })
			shared = append(shared, page.Link(string(group.name), group.name))
		}
	}
	text := "`" + strings.TrimSuffix(cmd.UseLine(), " [flags]") + "`: " + sentence(cmd.Short) + "\n"
	if len(rows) > 0 {
		text += "\n" + flagTable(rows)
	}
	if len(shared) > 0 {
		text += "\nShared flags: " + strings.Join(shared, ", ") + "."
	}
	return text
}

func TestTheReferenceOfCommandsIsUpToDate(t *testing.T) {
	page, parts := generated.Open(t, "../../../docs/reference/commands.md"), map[generated.Name]string{}
	starterRoot, workerRoot := definition(t, Starter), definition(t, Worker)
	groups := flagGroups(starterRoot)
	for _, group := range groups {
		parts[group.name] = flagTable(group.rows)
	}
	var overview []string
	for _, cmd := range slices.Concat(starterRoot.Commands(), []*cobra.Command{workerRoot}, workerRoot.Commands()) {
		// The page's introduction covers the commands that cobra adds.
		if cmd.IsAvailableCommand() && cmd.Name() != "completion" {
			name := generated.Name(cmd.CommandPath())
			parts[name] = commandPart(page, cmd, groups)
			overview = append(overview, generated.Row(page.Link("`"+cmd.CommandPath()+"`", name), sentence(cmd.Short)))
		}
	}
	parts["commands"] = generated.Table(overview, "Command", "Purpose")
	page.Check(parts)
}
