package ctrlguard

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/leakguard/go-leakguard/leakguard"
)

const (
	// volumePath is where the kustomize component mounts its volume.
	volumePath = "/var/run/leakguard"
	// volumeYAML is for the pod's template. Without the annotation, the volume keeps cluster-autoscaler from removing the node.
	volumeYAML = `{metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: leakguard}}, ` +
		`spec: {containers: [{volumeMounts: [{name: leakguard, mountPath: ` + volumePath + `}]}], volumes: [{name: leakguard, emptyDir: {sizeLimit: 128Mi}}]}}`

	// temporaryEvidence is small because the temporary directory may be a volume that was
	// sized for something else, and exceeding its sizeLimit evicts the pod.
	temporaryEvidence = 8 << 20
)

// findDir gives opts a Dir, unless the user or the operator has. The error says what is lost for lack of the volume.
func findDir(opts *leakguard.Options, volume string) error {
	if opts.Dir != "" || strings.TrimSpace(os.Getenv("LEAKGUARD_DIR")) != "" {
		return nil
	}
	if writable(volume) {
		opts.Dir = volume
		return nil
	}
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("leakguard-%s-%d", filepath.Base(os.Args[0]), os.Getuid()))
	if !canOwn(dir) {
		return fmt.Errorf("keeping no evidence and no count of restarts, as neither %s nor %s can be written", volume, dir)
	}
	opts.Dir, opts.MaxEvidenceBytes = dir, cmp.Or(opts.MaxEvidenceBytes, temporaryEvidence)
	return fmt.Errorf("keeping evidence in %s, which may not outlive the container, as there is no writable volume at %s", dir, volume)
}

// canOwn reports whether dir can be made, or is a private directory already. Others
// may write in the temporary directory, so a link that stands there is not followed.
func canOwn(dir string) bool {
	info, err := os.Lstat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return writable(filepath.Dir(dir))
	}
	// The kubelet opens a volume's directories to the pod's fsGroup, so only the others' bits count.
	return err == nil && info.IsDir() && info.Mode().Perm()&0o007 == 0 && writable(dir)
}

func writable(dir string) bool {
	probe, err := os.CreateTemp(dir, ".leakguard-probe-")
	return err == nil && errors.Join(probe.Close(), os.Remove(probe.Name())) == nil
}
