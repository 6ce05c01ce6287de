module nostray

go 1.21
