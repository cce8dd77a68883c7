package report

import (
	"time"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// staleSample is the age from which a running guard's latest sample is not simply "now".
const staleSample = 2 * time.Minute

type notice struct{ Class, Title, Text string }

// asOf says which moment the page describes.
func (s *situation) asOf() string {
	at, started := s.Status.Time, s.Status.Started
	switch {
	case at.IsZero():
		return ""
	case !describe.IsDated(at):
		return "As of the last sample, " + stamp(at) + ". The recording has no dates."
	case s.Recording != nil:
		return "As of the end of the recording, " + stamp(at) + "."
	}
	text := "As of " + stamp(at)
	if s.Live != nil && !s.stopped && s.Live.Now.Sub(at) > staleSample {
		text += " (" + describe.Ago(at, s.Live.Now) + ")"
	}
	if !started.IsZero() && at.Sub(started) >= time.Second {
		text += ", after " + human.Duration(at.Sub(started)) + " of watching"
	}
	return text + "."
}

func (s *situation) notices() (out []notice) {
	if b := s.Bundle; b != nil && b.Record != nil && !s.ownEnd {
		n := notice{"quiet", "No ending recorded", "The process was still running when it wrote this record."}
		if b.Record.Ending == model.EndingStopped {
			n = notice{"quiet", "This life stopped cleanly", "This is the guard's last record."}
		}
		out = append(out, n)
	}
	if r := s.Status.Restart; r != nil && (!s.ownEnd || r.State != model.RestartPending) {
		out = append(out, restartNotice(r))
	}
	if s.end != nil && !s.showsEnd() {
		out = append(out, notice{"quiet", "The last life " + s.end.Phrase(s.now), s.end.RepeatSentence()})
	}
	return out
}

func restartNotice(r *model.RestartDecision) notice {
	n := notice{"warn", "Restart: " + string(r.State), sentence(r.Reason)}
	switch r.State {
	case model.RestartPending:
		n.Title = "A restart is pending"
		if !r.Deadline.IsZero() {
			n.Text = "It begins by " + stamp(r.Deadline) + ". " + n.Text
		}
	case model.RestartLeaving:
		n.Class, n.Title = "alarm", "Restarting"
	case model.RestartRefused:
		n.Class, n.Title = "alarm", "A restart was refused"
	case model.RestartDryRun:
		n.Title = "Dry run: the guard would have restarted"
	}
	if r.Unpermitted {
		n.Text += " It went ahead at its deadline, without the application's permission."
	}
	return n
}
