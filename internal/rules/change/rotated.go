package change

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"pinion/internal/platform/mask"
)

// harvestRotated finds the old value of a secret that nothing marks as sensitive: it stood where the new one does.
func harvestRotated(s sides, secrets *mask.Set) {
	before, _ := s.before.(string)
	if after, _ := s.after.(string); before != "" && before != after && secrets.Holds(after) {
		// A plan shows a text that is JSON value by value, and the old one may share some values with the new.
		if inner := (sides{}); decode([]byte(before), &inner.before) == nil && decode([]byte(after), &inner.after) == nil {
			harvestRotated(inner, secrets)
		}
		// Another secret, which has not changed, may stand beside it in both.
		if around := strings.Split(secrets.String(after), mask.Placeholder); secrets.HoldsOther(after, before) || slices.Equal(around, []string{"", ""}) {
			secrets.Add(strings.TrimSuffix(strings.TrimPrefix(before, around[0]), around[len(around)-1]))
		}
	}
	if s.before == nil || s.after == nil {
		return
	}
	keys, list := s.keys()
	if list {
		harvestRotatedItems(s, secrets)
		return
	}
	for _, key := range keys {
		harvestRotated(s.at(key), secrets)
	}
}

// harvestRotatedItems compares each item that holds a secret with those that it may have replaced: the one in its
// place, and the most alike. A set is listed in the order of its values, so a rotation can move an item.
func harvestRotatedItems(s sides, secrets *mask.Set) {
	before, _ := s.before.([]value)
	after, _ := s.after.([]value)
	if !holdsSecret(after, secrets) {
		return
	}
	added := map[string]int{}
	for _, item := range after {
		added[JSON(item)]++
	}
	for _, item := range before {
		added[JSON(item)]--
	}
	gone := slices.DeleteFunc(slices.Clone(before), func(item value) bool { return added[JSON(item)] >= 0 })
	for i, item := range after {
		if place := s.at(strconv.Itoa(i)); added[JSON(place.before)] < 0 {
			harvestRotated(place, secrets)
		}
		if added[JSON(item)] <= 0 || !holdsSecret(item, secrets) {
			continue
		}
		for _, old := range mostAlike(gone, masked(item, secrets)) {
			harvestRotated(sides{before: old, after: item}, secrets)
		}
	}
}

// mostAlike keeps every item of a tie, since masking too much is the lesser harm.
func mostAlike(items []value, pattern value) (found []value) {
	best := 0
	for _, item := range items {
		switch score := likeness(item, pattern); {
		case score > best:
			best, found = score, []value{item}
		case score == best:
			found = append(found, item)
		}
	}
	return found
}

// likeness counts the places in which a value fits a masked one.
func likeness(v, pattern value) (count int) {
	if text, ok := pattern.(string); ok && strings.Contains(text, mask.Placeholder) {
		around := strings.Split(text, mask.Placeholder)
		if old, ok := v.(string); ok && strings.HasPrefix(old, around[0]) && strings.HasSuffix(old, around[len(around)-1]) {
			return 1
		}
		return 0
	}
	keys, _ := sides{after: pattern}.keys()
	if len(keys) == 0 && reflect.DeepEqual(v, pattern) {
		return 1
	}
	for _, key := range keys {
		count += likeness(child(v, key), child(pattern, key))
	}
	return count
}
