-- A title as `same_product` reads it. Unlike tokens, its words keep model codes and decimals whole.

-- The words in lower case, with spaces between them.
CREATE OR REPLACE FUNCTION streamer_data.match_text(title text)
RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    plain text COLLATE "C" := streamer_data.spell_plus(left(title, 1000));
BEGIN
    IF octet_length(plain) > length(plain) THEN
        -- Tokens know the other scripts' letters and punctuation.
        SELECT string_agg(concat(run[1], ' ' || streamer_data.spaced_words(run[2]) || ' '), '')
        INTO plain
        FROM regexp_matches(
            streamer_data.fold(translate(plain, '”″×', '""x')),
            E'([\x01-\x7f]+)|([^\x01-\x7f]+)', 'g'
        ) run;
    END IF;
    plain := ' ' || replace(lower(plain), '''s', 's');
    IF plain ~ '[.,"''][0-9]|[0-9]["'']' THEN
        -- 1,000 is 1000; 1,5 and 1.50 are 1.5; .5 is 0.5; and 32" is 32 inch.
        plain := regexp_replace(plain, ',(?=[0-9]{3}(?![0-9]))(?<=[0-9],)', '', 'g');
        plain := regexp_replace(plain, '([0-9]),([0-9])', E'\\1.\\2', 'g');
        plain := regexp_replace(plain, '([0-9][.][0-9]?)0(?![0-9])', E'\\1', 'g');
        plain := regexp_replace(plain, '([0-9])[.]0(?![0-9])', E'\\1', 'g');
        plain := regexp_replace(plain, ' [.](?=[0-9])', ' 0.', 'g');
        plain := regexp_replace(plain, '([0-9])["'']+', E'\\1 inch ', 'g');
    END IF;
    -- Only a point between digits is part of a word.
    RETURN regexp_replace(
        plain, E'[\x01-\x2d/:-`{-\x7f]+|[.](?![0-9])|[.](?<![0-9][.])', ' ', 'g'
    );
END $$;

-- The usual spelling of a unit, or NULL for any other word.
CREATE OR REPLACE FUNCTION streamer_data.unit(word text)
RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
SELECT CASE
    WHEN word = ANY ('{mb,gb,tb,mg,g,kg,oz,lb,ml,cl,l,mm,cm,m,ft,inch,hz,mhz,ghz,w,v,mah,mp,rpm}')
        THEN word
    WHEN word = ANY ('{gm,gms,gr,gram,grams}') THEN 'g'
    WHEN word = ANY ('{ltr,litre,litres,liter,liters}') THEN 'l'
    WHEN word = ANY ('{pack,pk,ct,count,pc,pcs,piece,pieces}') THEN 'pack'
    WHEN word = ANY ('{ounce,ounces}') THEN 'oz'
    WHEN word = ANY ('{watt,watts}') THEN 'w'
    WHEN word = ANY ('{inches,zoll}') THEN 'inch'
    WHEN word = ANY ('{megapixel,megapixels}') THEN 'mp'
    WHEN word = 'lbs' THEN 'lb'
END $$;

-- The first 60 words, so that a set of them is one bigint, in which `bit` is a word's own.
--
-- `kind` is code (wan28281gb), amount (the 64 of 64 gb), number, colour, edition or word.
-- `phrases` are the word alone, then with the next, and so on up to four. The first `codes` of them
-- could be a model code written with spaces, since they hold only digits and lone short words.
CREATE OR REPLACE FUNCTION streamer_data.match_words(title text)
RETURNS TABLE (
    "bit" bigint, word text, kind text, previous text, following text, phrases text[], codes integer
) LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE ROWS 10 AS $$
DECLARE
    words text[] COLLATE "C" := '{}';
    kinds text[] := '{}';
    piece text COLLATE "C";
    letters text COLLATE "C";
    unit text;
    last integer := 0;
BEGIN
    FOREACH piece IN ARRAY string_to_array(coalesce(streamer_data.match_text(title), ''), ' ') LOOP
        CONTINUE WHEN piece IN ('', 'and');
        letters := ltrim(piece, '0123456789.');
        -- Apart from a number, `in` is more often a word than a unit.
        unit := CASE WHEN letters = 'in' AND piece <> 'in' THEN 'inch'
                     ELSE streamer_data.unit(letters) END;
        IF letters = '' OR unit IS NOT NULL AND letters <> piece THEN
            last := last + 1;
            words[last] := left(piece, length(piece) - length(letters));
            kinds[last] := CASE WHEN words[last] ~ '^[0-9]{5}' THEN 'code' ELSE 'number' END;
            CONTINUE WHEN letters = '';
            piece := letters;
        END IF;
        IF unit IS NOT NULL AND kinds[last] = 'number' THEN
            kinds[last] := 'amount';
            piece := unit;
        END IF;
        last := last + 1;
        words[last] := replace(piece, 'gray', 'grey');
        kinds[last] := CASE
            WHEN translate(piece, '0123456789', '') <> piece THEN 'code'
            WHEN piece = ANY ('{plus,pro,max,mini,lite,ultra,xl,ii,iii,iv}') THEN 'edition'
            WHEN words[last] = ANY (
                '{black,white,silver,grey,red,blue,green,pink,yellow,gold,purple,brown,orange}'
            ) THEN 'colour'
            ELSE 'word'
        END;
    END LOOP;

    last := least(last, 60);
    FOR place IN 1 .. last LOOP
        "bit" := 1::bigint << place;
        word := words[place];
        kind := kinds[place];
        previous := words[place - 1];
        following := words[place + 1];
        phrases := '{}';
        codes := 0;
        FOR other IN place .. least(place + 3, last) LOOP
            phrases := phrases || concat_ws(' ', phrases[other - place], words[other]);
            IF codes = other - place AND (
                kinds[other] IN ('code', 'number')
                OR kinds[other] = 'word' AND octet_length(words[other]) <= 3
                    AND words[other] <> 'for' AND (other = place OR kinds[other - 1] <> 'word')
            ) THEN
                codes := codes + 1;
            END IF;
        END LOOP;
        RETURN NEXT;
    END LOOP;
END $$;
