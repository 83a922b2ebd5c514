package selection

import (
	"slices"

	"pinion/internal/rules/record"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/target"
)

// missed names the owners of the states that a Target read without following them, and that have changed since. Like a
// cycle, they select it and hold nothing up.
func missed(t *registry.Target, records record.Records) []target.ID {
	if t.Retire {
		return nil
	}
	return records[t.Name].Missed
}

func behindInCycle(t *registry.Target, records record.Records) bool {
	applied := records[t.Name].Applied
	return !t.Retire && applied != nil && applied.Cycle != records.Cycle(t.Declaration)
}

// StaleConsumers lists the Targets whose values from those given are no longer what was applied.
func (c *Catalog) StaleConsumers(of []target.Name, records record.Records) []target.Name {
	var stale []target.Name
	given := func(id target.ID) bool { return id.Environment == c.Environment && slices.Contains(of, id.Name) }
	for _, t := range c.Targets {
		applied := records[t.Name].Applied
		behind := consumes(&t, of) && (applied == nil || applied.Inputs != records.Inputs(t.Declaration) || behindInCycle(&t, records))
		if behind || slices.ContainsFunc(missed(&t, records), given) {
			stale = append(stale, t.Name)
		}
	}
	return stale
}

// consumes reports whether a Target that is not among some takes values from any of them.
func consumes(t *registry.Target, of []target.Name) bool {
	return !t.Retire && !slices.Contains(of, t.Name) && slices.ContainsFunc(t.Sources(), func(source target.Name) bool { return slices.Contains(of, source) })
}

// StaleReaders lists the Targets that read a state which sets no order, and were applied before its last change.
func (c *Catalog) StaleReaders(records record.Records) (stale []target.Name) {
	for i, t := range c.Targets {
		if behindInCycle(&c.Targets[i], records) || len(missed(&c.Targets[i], records)) > 0 {
			stale = append(stale, t.Name)
		}
	}
	return stale
}

// StaleNeeds names the records that StaleConsumers of some Targets looks at or, given none, that StaleReaders does.
// Unfollowing are the Targets that have read a state without following it.
func (c *Catalog) StaleNeeds(of, unfollowing []target.Name) (names []target.Name) {
	for _, t := range c.Targets {
		inCycle := slices.ContainsFunc(t.Reads, func(read target.StateRead) bool { return !slices.Contains(t.DependsOn, read.Target) })
		if inCycle || consumes(&t, of) || slices.Contains(unfollowing, t.Name) {
			names = append(append(names, t.Name), t.Sources()...)
		}
	}
	return names
}
