pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

ferry_layer(channel FOLDERS wire transfer USES base store queue HIDES PkgConfig::zstd)
