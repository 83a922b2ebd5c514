package worker

import "testing"

func TestTheDefaultCapacityFollowsCoresAndMemory(t *testing.T) {
	for _, c := range []struct {
		cores     int
		mib       uint64
		wantCount int
	}{{2, 24000, 8}, {2, 3900, 3}, {4, 7800, 7}, {1, 512, 1}, {1, 16000, 4}, {64, 256000, 16}, {8, 0, 1}} {
		if got := capacityFor(c.cores, c.mib<<20); got != c.wantCount {
			t.Errorf("%d cores and %d MiB give %d, want %d", c.cores, c.mib, got, c.wantCount)
		}
	}
}
