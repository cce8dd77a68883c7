package evidence

import (
	"os"
	"path/filepath"
	"runtime"
)

// A heldFile stays open, and may be renamed or deleted meanwhile.
type heldFile struct {
	*os.File
	info os.FileInfo
}

func hold(path string, flag int) (*heldFile, error) {
	f, err := openRenamable(path, flag)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return &heldFile{f, info}, nil
}

func openRenamable(path string, flag int) (*os.File, error) {
	if runtime.GOOS != "windows" {
		return os.OpenFile(path, flag, fileMode)
	}
	// Only a Root opens files with FILE_SHARE_DELETE.
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.OpenFile(filepath.Base(path), flag, fileMode)
}

// isAt reports whether path still leads to the file. It is false for nil.
func (h *heldFile) isAt(path string) bool {
	if h == nil {
		return false
	}
	info, err := os.Lstat(path)
	return err == nil && os.SameFile(info, h.info)
}

// release unlocks and closes the file. It does nothing for nil.
func (h *heldFile) release() {
	if h != nil {
		unlock(h.File)
		_ = h.Close()
	}
}
