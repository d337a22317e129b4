rm docs
mkdir docs
