module nostray/embedded

go 1.21

require nostray v0.0.0

replace nostray => ..
