package nostray

import (
	"encoding/json"
	"strings"
	"syscall"
	"time"
)

// A Verdict says whether a tree is gone, and on what evidence.
type Verdict string

const (
	// Confirmed means that the kernel proved the tree empty. Its ports, locks and files are free.
	Confirmed Verdict = "confirmed"
	// Observed means that every process that could be seen is gone. It is the best verdict on macOS.
	Observed Verdict = "observed"
	// Unconfirmed means that a process may still be running.
	Unconfirmed Verdict = "unconfirmed"
)

// An Outcome says how a tree ended.
type Outcome struct {
	Verdict Verdict `json:"tree"`
	// EndedBy is what began the stop: "exit", "timeout", "idle", "memory", "processes", "owner" or
	// "stop". More may be added.
	EndedBy string `json:"ended_by"`
	Status  Status `json:"status"`
	// Processes are those that the stop found running, each after its parent.
	Processes []Process `json:"processes"`
}

func (o Outcome) running() (survivors []Process) {
	for _, process := range o.Processes {
		if process.Fate == "running" {
			survivors = append(survivors, process)
		}
	}
	return survivors
}

// A Status says how the command itself ended.
type Status struct {
	// Code is the exit code, or -1 if there is none.
	Code int
	// Signal is the signal that ended the command, or 0.
	Signal syscall.Signal
}

// UnmarshalJSON reads a status as the nostray command writes it, with null for what does not apply.
func (s *Status) UnmarshalJSON(text []byte) error {
	type fields Status
	*s = Status{Code: -1}
	return json.Unmarshal(text, (*fields)(s))
}

// A Process describes a process as it was when it was listed. Secrets in its arguments are masked.
type Process struct {
	Pid  int
	Ppid int
	// Command is Args joined by spaces or, where those cannot be read, the system's name for the process.
	Command string
	Args    []string `json:"argv"`
	Dir     string   `json:"cwd"`
	Age     time.Duration
	// Ports are those that the process listens on.
	Ports []int
	// Zombie means that the process has exited, and its parent has not waited for it.
	Zombie bool
	// Fate is "terminated", "killed" or "running" in an [Outcome].
	Fate string
	// Origin is the call of [Guard] that the process came from, or nil if that is not known.
	Origin *Origin
}

// UnmarshalJSON reads a process as the nostray command writes it.
func (p *Process) UnmarshalJSON(text []byte) error {
	type fields Process
	all := struct {
		*fields
		Name, State string
		AgeMS       int64 `json:"age_ms"`
	}{fields: (*fields)(p)}
	if err := json.Unmarshal(text, &all); err != nil {
		return err
	}
	if p.Command = strings.Join(p.Args, " "); p.Command == "" {
		p.Command = all.Name
	}
	p.Age, p.Zombie = time.Duration(all.AgeMS)*time.Millisecond, all.State == "zombie"
	return nil
}
