module shop

go 1.21

require nostray v0.0.0

replace nostray => ../nostray/clients/go
