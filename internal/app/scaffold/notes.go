package scaffold

import (
	"fmt"
	"slices"
	"strings"
)

// topic is one kind of note. The important ones come first.
type topic int

const (
	unreadableAtlantis topic = iota
	unknownState
	unknownWorkspaces
	plainState
	generatedFiles
	sharedState
	refused
	cloudBlock
	terragrunt
	absentProject
	otherBranch
	unsearched

	localState
	guessedWorkspace
	guessedFiles
	ignoredValues
	unreadableValues
	missingValues
	scriptSettings
	uncarriedSteps
	firstPlaybookRun
	atlantisGuard

	proposedEnvironment
	joinedEnvironments
	noBackend
	unusedValues
	versionConflict
	lostDependency
	otherWorkspaces
	lastInit
	uncarriedKeys
	otherPlaybooks
	unknownEngine
	keptWorkflow
	notARoot
)

// effect is what a topic means for the Target that it is about.
type effect int

const (
	informs effect = iota
	holds
	leavesOut
)

// wording makes the sentences "<lead> <subject>, which <cause>. <remedy>". Noun counts several subjects.
type wording struct {
	effect                    effect
	lead, noun, cause, remedy string
}

const (
	leftOut = "Left out"
	held    = "Set approval: required on"
	again   = "run starter init again."
)

var wordings = map[topic]wording{
	proposedEnvironment: {informs, "Put Targets in", "environments", "has its own folder",
		"Commands now take --env. To carry each commit through them in order, give pinion.yaml an order such as environments: {prod: {after: staging, soak: 30m}}, and run starter promote."},
	joinedEnvironments: {informs, "Set no environment, because of", "Targets", "depends on a Target outside its environment's folder",
		"A run covers one environment. If that dependency can go, give each Target its environment in target.yaml."},
	unreadableAtlantis: {leavesOut, "Wrote no Target for any root, because of", "files", "cannot be read as Atlantis would",
		"Fix the errors listed below, or remove the file, and " + again},
	unknownState: {leavesOut, leftOut, "roots", "does not say where its state is",
		"Commit the missing settings in its backend block, or in a .tfbackend file beside it (one for each environment), and " + again},
	unknownWorkspaces: {leavesOut, leftOut, "roots", "uses workspaces that the repository does not name",
		"Run tofu workspace list (or terraform workspace list) in the root. For each workspace, write targets/<name>/target.yaml with root and workspace."},
	plainState: {informs, "Left out a state of", "roots", "may also be run with its backend block as it is, in the default workspace",
		"If that state holds objects, write targets/<name>/target.yaml with root and workspace: default, or Pinion will not plan it."},
	unsearched: {informs, "Did not search", "folders", "is a submodule",
		"Declare its roots and playbooks under targets/, and add its var files and backend files to the Targets that use them."},
	generatedFiles: {leavesOut, leftOut, "roots", "has configuration that is generated, or that Git ignores",
		"Commit it and run starter init again, or declare the root under targets/ with a before command that writes it."},
	sharedState: {leavesOut, leftOut, "roots", "names the same state as another",
		"Declare the one that owns the state under targets/, and give the other its own key or a .pinionignore file."},
	refused: {leavesOut, leftOut, "roots or playbooks", "starter validate would refuse", "Fix the errors listed below, and " + again},
	cloudBlock: {leavesOut, leftOut, "roots", "has a cloud block, and so runs on HCP Terraform",
		"Move its state to a backend, and " + again},
	terragrunt: {leavesOut, leftOut, "folders", "gets its backend and inputs from Terragrunt",
		"Commit the backend block and the variables in a root that runs without Terragrunt, and " + again},

	localState: {holds, held, "Targets", "keeps its state in a file beside its root, which Pinion does not use",
		"Give the root a backend and run tofu init -migrate-state (or terraform init -migrate-state) there. Or move the file to the path that starter plan --local prints."},
	guessedWorkspace: {holds, held, "Targets", "has a workspace that is a guess",
		"Compare it with the output of tofu workspace list (or terraform workspace list). A wrong workspace is empty, so every object would be created again."},
	guessedFiles: {holds, held, "Targets", "has settings that are a guess from the repository's layout",
		"Compare its var_files and backend_config with the command that you run today."},
	ignoredValues: {holds, held, "Targets", "takes values from a file that Git ignores, and that runs will not have",
		"Commit the file, or move its values to variables and secrets."},
	unreadableValues: {holds, held, "Targets", "has a var file that is encrypted, in Git LFS or faulty",
		"If it is in use, add it to var_files, with a before command if it must be decrypted."},
	missingValues: {holds, held, "Targets", "has a variable with no value",
		"Set the value in its target.yaml: under variables, in one of its var_files, or under secrets as TF_VAR_<name>."},
	scriptSettings: {holds, held, "Targets", "may get settings from a script today",
		"Declare those that apply to it under variables, backend_config or workspace."},
	uncarriedSteps: {holds, held, "Targets", "has an Atlantis workflow that could not be carried over whole",
		"Declare what it needs under variables, secrets or before, or start the worker with --pass-env."},
	firstPlaybookRun: {holds, held, "Targets", "runs a playbook on every host of its inventory in its first Apply",
		"Check the inventory, and add ssh_access if the worker needs it."},

	noBackend: {informs, "Check", "Targets", "has no backend, and so starts with an empty state",
		"If its objects exist, move their state to a backend before the first Apply, or they would be created again."},
	unusedValues: {informs, "No Target uses", "files", "is a var file that the engine does not load by itself",
		"If you pass it with -var-file today, add it to var_files before the first Apply."},
	versionConflict: {informs, "Check", "Targets", "asks for two versions of its engine",
		"No version satisfies both: remove its required_version, or correct the version file."},
	lostDependency: {informs, "Check", "Targets", "comes after a project in Atlantis that it cannot depend on here",
		"Add that project's Target to its depends_on once there is one, unless that makes a cycle."},
	absentProject: {informs, leftOut, "Atlantis projects", "has no configuration in the repository",
		"If a script writes it, declare it under targets/ with a before command."},
	otherWorkspaces: {informs, "Check", "roots", "may have more workspaces than this checkout shows",
		"Run tofu workspace list (or terraform workspace list) in the root, and declare a Target for each workspace that has none."},
	lastInit: {informs, "Check", "Targets", "has the backend settings of the last init in this checkout",
		"If the root has other states, declare a Target for each."},
	atlantisGuard: {holds, held, "Targets", "Atlantis applies only on an atlantis apply comment",
		"Pinion applies on merge. Remove approval: required once every merge needs a review."},
	uncarriedKeys: {informs, "Check", "Targets", "has Atlantis settings that Pinion has no key for",
		"Put checks in CI, and require them and an up-to-date branch in the branch's protection."},
	otherBranch: {leavesOut, leftOut, "roots", "Atlantis ignores, or applies from another branch",
		"Declare it under targets/ if Pinion should apply it from main, or give it a .pinionignore file."},
	otherPlaybooks: {informs, leftOut, "playbooks", "is not clearly meant to run on every merge, or has no inventory",
		"To run one, write targets/<name>/target.yaml with playbooks: [{path: <playbook>, inventory: <inventory>}]."},
	unknownEngine: {informs, "Guessed the engine of", "Targets", "could use either OpenTofu or Terraform",
		"To change it, write engine: tofu or engine: terraform in its file, or under defaults in pinion.yaml."},
	keptWorkflow: {informs, "Kept", "workflows", "differs from Pinion's", "To get Pinion's version, move yours away and run starter init --github again."},
	notARoot: {informs, leftOut, "folders", "looks like a module, a sample or shared files",
		"If it is a root, declare it under targets/."},
}

// Note is one cause and remedy, with all that they apply to.
type Note struct {
	Text string
	// Items has a line for each subject. It is empty if Text names the only one, and there is no more to say.
	Items []string
	// Routine means that there is nothing to do, unless the note is wrong.
	Routine bool
}

func (n Note) String() string { return strings.Join(append([]string{n.Text}, n.Items...), "\n  ") }

// concern is a topic that applies to something, with the place or value that shows it.
type concern struct {
	topic  topic
	detail string
}

type entry struct {
	concern
	subject string
}

type notebook []entry

func (n *notebook) add(t topic, subject, detail string) {
	if e := (entry{concern{t, detail}, subject}); !slices.Contains(*n, e) {
		*n = append(*n, e)
	}
}

func (n notebook) grouped() (notes []Note) {
	for t := range topic(len(wordings)) {
		var subjects []string
		details := map[string][]string{}
		for _, e := range n {
			if e.topic == t {
				subjects, details[e.subject] = append(subjects, e.subject), append(details[e.subject], e.detail)
			}
		}
		slices.Sort(subjects)
		if subjects = slices.Compact(subjects); len(subjects) > 0 {
			note := wordings[t].note(subjects, details)
			note.Routine = t == proposedEnvironment || t == unknownEngine || t == notARoot
			notes = append(notes, note)
		}
	}
	return notes
}

func (w wording) note(subjects []string, details map[string][]string) Note {
	n := Note{Text: fmt.Sprintf("%s %d %s, each of which %s. %s", w.lead, len(subjects), w.noun, w.cause, w.remedy)}
	if only := subjects[0]; len(subjects) == 1 {
		n.Text = fmt.Sprintf("%s %s, which %s. %s", w.lead, map[bool]string{true: "the top folder", false: only}[only == "."], w.cause, w.remedy)
		n.Items = slices.DeleteFunc(details[only], func(detail string) bool { return detail == "" })
		return n
	}
	for _, subject := range subjects {
		n.Items = append(n.Items, strings.TrimSuffix(subject+": "+strings.Join(details[subject], "; "), ": "))
	}
	return n
}

// comment is what a Target's file says of a concern, for whoever reads it after the notes are gone.
func (c concern) comment() string {
	w := wordings[c.topic]
	lines := []string{fmt.Sprintf("Approval is required for this Target, which %s.", w.cause), c.detail, w.remedy}
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	for i, line := range lines {
		lines[i] = "# " + strings.Join(strings.Fields(line), " ") + "\n"
	}
	return strings.Join(lines, "")
}
