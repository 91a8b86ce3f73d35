static texture<int> reference;
