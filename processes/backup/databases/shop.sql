CREATE TABLE products (sku text PRIMARY KEY, price numeric);
INSERT INTO products VALUES ('kettle', 34.5), ('mug', 6);
