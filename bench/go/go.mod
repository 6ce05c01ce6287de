module bench

go 1.21

require nostray v0.0.0

replace nostray => ../../clients/go
