package evidence

import (
	"runtime/debug"
	"slices"
)

// Build describes a binary.
type Build struct {
	ID        string `json:"id,omitempty"`
	GoVersion string `json:"go_version"`
	// Path is the import path of the main package.
	Path     string            `json:"path,omitempty"`
	Version  string            `json:"version,omitempty"`
	Settings map[string]string `json:"settings,omitempty"`
	// Modules has the version of each dependency.
	Modules map[string]string `json:"modules,omitempty"`
}

func (s *Store) buildJSON() []byte {
	b := describeBuild(s.config.Target.Binary.BuildInfo())
	b.ID = s.buildID
	data, _ := indented(b) // strings always encode
	return data
}

func describeBuild(info *debug.BuildInfo) Build {
	// Other settings, -ldflags above all, can hold secrets and local paths.
	harmless := []string{
		"GOOS", "GOARCH", "CGO_ENABLED", "GOEXPERIMENT", "-buildmode", "-compiler", "-race", "-trimpath",
		"vcs", "vcs.revision", "vcs.time", "vcs.modified",
	}
	b := Build{
		GoVersion: info.GoVersion, Path: info.Path, Version: info.Main.Version,
		Settings: map[string]string{}, Modules: map[string]string{},
	}
	for _, s := range info.Settings {
		if slices.Contains(harmless, s.Key) {
			b.Settings[s.Key] = s.Value
		}
	}
	for _, m := range info.Deps {
		b.Modules[m.Path] = m.Version
		if m.Replace != nil {
			b.Modules[m.Path] += " => " + m.Replace.Version
		}
	}
	return b
}
