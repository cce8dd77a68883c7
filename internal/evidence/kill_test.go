package evidence

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/target/self"
)

const victimDir = "LEAKGUARD_TEST_VICTIM_DIR"

func TestMain(m *testing.M) {
	if dir := os.Getenv(victimDir); dir != "" {
		fmt.Println("failed:", victim(dir))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// victim writes without a pause until it is killed, and prints the cause of each record that it has saved.
func victim(dir string) error {
	fmt.Println("started")
	s, err := Open(dir, Config{Target: self.WithoutKernel(nil), MaxBundles: 3})
	if err != nil {
		return err
	}
	_, warnings := s.Lives()
	err = errors.Join(warnings...)
	for i := 0; err == nil; i++ {
		cause := fmt.Sprintf("%s %d", s.life.id, i)
		if err = s.SaveRecord(Record{Cause: cause, History: history(1, rand.IntN(40))}); err != nil {
			break
		}
		fmt.Println(cause)
		switch rand.IntN(100) {
		case 0:
			_, err = s.WriteBundle(context.Background(), fullBundle())
		case 1:
			err = s.SaveProfile(PeakHeap)
		case 2, 3, 4, 5, 6, 7:
			_, err = s.WriteBundle(context.Background(), Bundle{Reason: "manual"})
		}
	}
	return err
}

// kill starts a victim, kills it a while after its first lines, and returns all that it printed.
func kill(t *testing.T, dir string, lines int, wait func()) []string {
	t.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), victimDir+"="+dir)
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	var printed []string
	for scanner := bufio.NewScanner(out); scanner.Scan(); {
		if strings.HasPrefix(scanner.Text(), "failed:") {
			t.Fatal(scanner.Text())
		}
		if printed = append(printed, scanner.Text()); len(printed) == lines {
			wait()
			check(t, cmd.Process.Kill())
		}
	}
	if len(printed) < lines {
		t.Fatalf("the victim died by itself, after %q", printed)
	}
	return printed
}

func TestKillsAtRandomMoments(t *testing.T) {
	kills := 12
	if os.Getenv("LEAKGUARD_E2E_FULL") == "1" {
		kills = 200
	}
	dir := t.TempDir()
	random := rand.New(rand.NewPCG(1, 2))
	var inSweep, inBundle int
	for range kills {
		// A third are killed as they start, while they sweep up after the one before.
		lines, longest := 2, 30*time.Millisecond
		if random.IntN(3) == 0 {
			lines, longest = 1, 3*time.Millisecond
		}
		printed := kill(t, dir, lines, func() { time.Sleep(time.Duration(random.Int64N(int64(longest)))) })
		for _, b := range bundlesIn(t, dir) {
			checkWhole(t, b)
		}
		if staged, _ := filepath.Glob(filepath.Join(dir, ".*."+stagingDir)); len(staged) > 0 {
			inBundle++
		}
		if len(printed) == 1 {
			inSweep++
			continue
		}

		// Look at a copy, so that the next victim has this one's mess to sweep up.
		snapshot := filepath.Join(t.TempDir(), "copy")
		check(t, os.CopyFS(snapshot, os.DirFS(dir)))
		ended := quietLives(t, snapshot)
		id, last, _ := strings.Cut(printed[len(printed)-1], " ")
		n, err := strconv.Atoi(last)
		check(t, err)
		if got := ended[len(ended)-1]; got.Evidence == "" || got.Cause != id+" "+last && got.Cause != fmt.Sprint(id, " ", n+1) {
			t.Fatalf("record %s %d was saved, but the next life finds %+v", id, n, got)
		}
	}
	quietLives(t, dir)
	if left, _ := filepath.Glob(filepath.Join(dir, ".*")); len(left) > 4 {
		t.Errorf("working files are left besides those of the last life: %v", left)
	}
	t.Logf("%d kills: %d before the first record, %d with a bundle in staging", kills, inSweep, inBundle)
}

func TestAnotherProcessIsAliveUntilKilled(t *testing.T) {
	dir := t.TempDir()
	kill(t, dir, 2, func() {
		for range 5 {
			if ended := quietLives(t, dir); len(ended) != 0 {
				t.Errorf("a running process is taken for ended: %+v", ended)
			}
		}
	})
	if ended := quietLives(t, dir); len(ended) != 1 {
		t.Errorf("after the kill: %+v", ended)
	}
}
